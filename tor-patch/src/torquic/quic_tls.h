/**
 * @file quic_tls.h
 * @brief Header for quic_tls.c.
 **/

#ifndef TORQUIC_QUIC_TLS_H
#define TORQUIC_QUIC_TLS_H

void quic_tls_update_identity(void);
void quic_tls_free_all(void);

#endif /* !defined(TORQUIC_QUIC_TLS_H) */
