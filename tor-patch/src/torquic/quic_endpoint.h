/**
 * @file quic_endpoint.h
 * @brief Header for quic_endpoint.c.
 **/

#ifndef TORQUIC_QUIC_ENDPOINT_H
#define TORQUIC_QUIC_ENDPOINT_H

#include "torquic/quic_socket.h"

bool quic_endpoint_sync(void);
bool quic_endpoint_is_listening(void);
const tq_endpoint_t *quic_endpoint_peek(void);
tq_endpoint_t *quic_endpoint_use(void);
const quic_socket_t *quic_endpoint_socket(void);
void quic_endpoint_free_all(void);

#endif /* !defined(TORQUIC_QUIC_ENDPOINT_H) */
