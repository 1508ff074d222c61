/**
 * @file quic_peers.h
 * @brief Header for quic_peers.c.
 **/

#ifndef TORQUIC_QUIC_PEERS_H
#define TORQUIC_QUIC_PEERS_H

#include "core/or/or.h"

bool quic_peers_should_try(const or_connection_t *conn);
void quic_peers_note_failure(const or_connection_t *conn);
void quic_peers_free_all(void);

#endif /* !defined(TORQUIC_QUIC_PEERS_H) */
