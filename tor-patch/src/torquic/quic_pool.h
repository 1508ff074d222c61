/**
 * @file quic_pool.h
 * @brief Header for quic_pool.c.
 **/

#ifndef TORQUIC_QUIC_POOL_H
#define TORQUIC_QUIC_POOL_H

#include "torquic/quic_worker.h"

void quic_pool_start(void (*on_report)(void *, quic_message_t *));
void quic_pool_stop(void);
quic_worker_t *quic_pool_worker_for(tq_address_t peer);
void quic_pool_order(quic_pipe_t *pipe, uint32_t kind, const void *body,
                     size_t len);

/* As in quic_driver_t, over all workers. */
int quic_pool_bind(tq_address_t address);
void quic_pool_unbind(void);
bool quic_pool_listen(const quic_identity_t *identity);
size_t quic_pool_backlog(void);
quic_totals_t quic_pool_totals(void);
size_t quic_pool_heap_bytes(void);
size_t quic_pool_shed(size_t bytes);

#endif /* !defined(TORQUIC_QUIC_POOL_H) */
