/**
 * @file quic_socket.h
 * @brief Header for quic_socket.c.
 **/

#ifndef TORQUIC_QUIC_SOCKET_H
#define TORQUIC_QUIC_SOCKET_H

#include "core/or/or.h"
#include "torquic/quic_link.h"

/** The UDP socket that all QUIC links share. */
typedef struct {
  tor_socket_t fd;
  /** The port that it is bound to. */
  uint16_t port;
  /** Whether sendmmsg() and recvmmsg() work. */
  bool batches;
  /** Whether UDP_SEGMENT works. */
  bool segments;
  /** Payload bytes, over every socket opened with this structure. */
  uint64_t bytes_in, bytes_out;
} quic_socket_t;

int quic_socket_open(quic_socket_t *sock, tq_address_t address);
void quic_socket_close(quic_socket_t *sock);
void quic_socket_receive(quic_socket_t *sock, tq_endpoint_t *ep);
bool quic_socket_send(quic_socket_t *sock, tq_endpoint_t *ep);
size_t quic_socket_backlog(const quic_socket_t *sock);

#endif /* !defined(TORQUIC_QUIC_SOCKET_H) */
