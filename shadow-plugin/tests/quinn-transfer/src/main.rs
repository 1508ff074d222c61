//! `quinn-transfer serve|fetch ADDRESS CERTIFICATE KEY FILE`, with quinn's default settings.

use std::{env, error::Error, fs, sync::Arc};

use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use quinn::{ClientConfig, Endpoint, ServerConfig};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [role, address, certificate, key, file] = &arguments[..] else {
        return Err("usage: quinn-transfer serve|fetch ADDRESS CERTIFICATE KEY FILE".into());
    };
    let certificate = CertificateDer::from_pem_file(certificate)?;

    if role == "serve" {
        let key = PrivateKeyDer::from_pem_file(key)?;
        let config = ServerConfig::with_single_cert(vec![certificate], key)?;
        let endpoint = Endpoint::server(config, address.parse()?)?;
        let connection = endpoint.accept().await.ok_or("endpoint closed")?.await?;
        let mut stream = connection.open_uni().await?;
        stream.write_all(&fs::read(file)?).await?;
        stream.finish()?;
        connection.closed().await;
        let sent = connection.stats().udp_tx;
        println!("datagrams={} calls={}", sent.datagrams, sent.ios);
    } else {
        let mut roots = RootCertStore::empty();
        roots.add(certificate)?;
        let config = ClientConfig::with_root_certificates(Arc::new(roots))?;
        let endpoint = Endpoint::client("0.0.0.0:0".parse()?)?;
        let connection = endpoint
            .connect_with(config, address.parse()?, "server")?
            .await?;
        let mut stream = connection.accept_uni().await?;
        fs::write(file, stream.read_to_end(usize::MAX).await?)?;
        connection.close(0u8.into(), b"");
        endpoint.wait_idle().await;
    }
    Ok(())
}
