/**
 * @file quic_worker.h
 * @brief Header for quic_worker.c.
 **/

#ifndef TORQUIC_QUIC_WORKER_H
#define TORQUIC_QUIC_WORKER_H

#include "torquic/quic_mailbox.h"
#include "torquic/quic_pipe.h"
#include "torquic/quic_socket.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct quic_worker_t {
  /* Set before the thread starts. */
  struct quic_worker_t *all;
  unsigned count;
  tq_settings_t settings;
  quic_mailbox_t *main_box;

  /* Safe for any thread. */
  quic_mailbox_t box;
  sem_t call_done;
  atomic_size_t heap_bytes;

  /* The main thread's. */
  pthread_t thread;
  /** Messages for the worker, not yet posted. */
  quic_batch_t orders;

  /* The worker's. */
  tq_endpoint_t *endpoint;
  quic_socket_t sock;
  bool sock_is_full, stopping;
  quic_batch_t mail, reports, strays;
} quic_worker_t;

/** Runs in the worker while the main thread waits. */
typedef void quic_call_fn(quic_worker_t *worker, void *arg);

typedef struct {
  quic_call_fn *fn;
  void *arg;
} quic_call_t;

/* For the main thread. */
void quic_worker_start(quic_worker_t *worker);
void quic_worker_call(quic_worker_t *worker, quic_call_fn *fn, void *arg);
void quic_worker_stop(quic_worker_t *worker);

#endif /* !defined(TORQUIC_QUIC_WORKER_H) */
