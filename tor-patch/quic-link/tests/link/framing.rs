//! Cell reassembly.

use torquic_link::cell::{RELAY, Splitter};

use crate::pair::{Random, VERSIONS, cell};

#[test]
fn any_chunking_gives_the_same_cells() {
    for seed in 1..=200 {
        let mut random = Random(seed);
        // Padding may come before VERSIONS, and then has a short circuit ID too.
        let mut cells = vec![vec![0, 0, 128, 0, 1, 9], VERSIONS.to_vec()];
        for number in 0..20 {
            let len = [0, 1, 700, 65535][random.below(4)];
            let variable =
                [&[0, 0, 0, 0, 129][..], &(len as u16).to_be_bytes(), &vec![7; len]].concat();
            cells.push(if random.below(3) == 0 { variable } else { cell(number, RELAY, number) });
        }
        let (bytes, mut splitter, mut got) = (cells.concat(), Splitter::for_link(), Vec::new());
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let most = [3, 600, 100_000][random.below(3)];
            let chunk;
            (chunk, rest) = rest.split_at(random.below(most).min(rest.len()));
            let outcome = splitter.feed(chunk, |cell| {
                got.push(cell.bytes.to_vec());
                Ok(())
            });
            outcome.unwrap();
        }
        assert!(got == cells, "seed {seed}");
    }
}
