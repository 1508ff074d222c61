/**
 * @file quic_conn.h
 * @brief Header for quic_conn.c.
 **/

#ifndef TORQUIC_QUIC_CONN_H
#define TORQUIC_QUIC_CONN_H

#include "core/or/or.h"
#include "torquic/quic_link.h"

/** What an OR connection has in place of a TCP socket. */
typedef struct quic_conn_t {
  tq_link_t link;
  /** Bytes that the token buckets have yet to be charged. */
  size_t uncharged_read, uncharged_written;
  /** The library knows that Tor's link handshake is over. */
  bool open;
  /** Is on the list of connections to wake in the next loop. */
  bool deferred;
} quic_conn_t;

void quic_conn_handle_event(const tq_event_t *event);
tq_link_t quic_conn_link_of(const channel_t *chan);
void quic_conn_free_all(void);

#endif /* !defined(TORQUIC_QUIC_CONN_H) */
