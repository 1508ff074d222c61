/**
 * @file quic_mailbox.h
 * @brief Header for quic_mailbox.c.
 **/

#ifndef TORQUIC_QUIC_MAILBOX_H
#define TORQUIC_QUIC_MAILBOX_H

#include "core/or/or.h"
#include "lib/lock/compat_mutex.h"
#include "lib/net/alertsock.h"

/** quic_pipe.h gives the kinds and their bodies. */
typedef struct {
  struct quic_pipe_t *pipe;
  uint32_t kind, len;
  uint8_t body[];
} quic_message_t;

/** Messages back to back. It belongs to one thread. */
typedef struct {
  uint8_t *bytes;
  size_t len, capacity;
} quic_batch_t;

/** Where any thread leaves batches for one other. */
typedef struct {
  tor_mutex_t lock;
  quic_batch_t waiting;
  /** Its read_fd is readable while anything waits. */
  alert_sockets_t bell;
} quic_mailbox_t;

void *quic_batch_reserve(quic_batch_t *batch, size_t most);
void quic_batch_commit(quic_batch_t *batch, struct quic_pipe_t *pipe,
                       uint32_t kind, size_t len);
void quic_batch_add(quic_batch_t *batch, struct quic_pipe_t *pipe,
                    uint32_t kind, const void *body, size_t len);
void quic_batch_clear(quic_batch_t *batch);
size_t quic_batch_get_total_allocation(void);

void quic_mailbox_init(quic_mailbox_t *box);
void quic_mailbox_clear(quic_mailbox_t *box);
void quic_mailbox_post(quic_mailbox_t *box, quic_batch_t *batch, size_t limit);
void quic_mailbox_read(quic_mailbox_t *box, quic_batch_t *scratch,
                       void (*fn)(void *, quic_message_t *), void *arg);

#endif /* !defined(TORQUIC_QUIC_MAILBOX_H) */
