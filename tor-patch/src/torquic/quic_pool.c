/**
 * @file quic_pool.c
 * @brief The main thread's dealings with all workers: their sockets, their
 *   mail and their totals.
 **/

#include "torquic/quic_pool.h"

#include "lib/evloop/compat_libevent.h"
#include "torquic/options.h"

#include <event2/event.h>

static quic_worker_t *workers = NULL;
static unsigned n_workers = 0;
/** The workers' sockets as they were opened. */
static quic_socket_t *sockets = NULL;

static quic_mailbox_t box;
static quic_batch_t mail;
static void (*handle_report)(void *, quic_message_t *) = NULL;
static struct event *mail_event = NULL;
/** Posts the orders, after the callbacks that are due. */
static mainloop_event_t *post_event = NULL;

static void
mail_cb(evutil_socket_t fd, short what, void *arg)
{
  (void) fd;
  (void) what;
  quic_mailbox_read(&box, &mail, handle_report, arg);
}

static void
post_cb(mainloop_event_t *event, void *arg)
{
  (void) event;
  (void) arg;
  for (unsigned i = 0; i < n_workers; i++)
    quic_mailbox_post(&workers[i].box, &workers[i].orders, SIZE_MAX);
}

/** Send a message to the worker of <b>pipe</b>, in the next batch. */
void
quic_pool_order(quic_pipe_t *pipe, uint32_t kind, const void *body, size_t len)
{
  if (!pipe->worker->orders.len)
    mainloop_event_activate(post_event);
  quic_batch_add(&pipe->worker->orders, pipe, kind, body, len);
}

quic_worker_t *
quic_pool_worker_for(tq_address_t peer)
{
  return &workers[quic_socket_index(peer, n_workers)];
}

static void
call_all(quic_call_fn *fn, void *arg)
{
  for (unsigned i = 0; i < n_workers; i++)
    quic_worker_call(&workers[i], fn, arg);
}

/** Start the workers. Their messages go to <b>on_report</b>. */
void
quic_pool_start(void (*on_report)(void *, quic_message_t *))
{
  n_workers = torquic_get_options()->QUICWorkers;
  workers = tor_calloc(n_workers, sizeof(*workers));
  sockets = tor_calloc(n_workers, sizeof(*sockets));
  handle_report = on_report;
  quic_mailbox_init(&box);
  mail_event = tor_event_new(tor_libevent_get_base(), box.bell.read_fd,
                             EV_READ|EV_PERSIST, mail_cb, NULL);
  event_add(mail_event, NULL);
  post_event = mainloop_event_new(post_cb, NULL);

  for (unsigned i = 0; i < n_workers; i++) {
    workers[i].all = workers;
    workers[i].count = n_workers;
    workers[i].settings = torquic_link_settings();
    workers[i].main_box = &box;
    quic_worker_start(&workers[i]);
  }
}

/** End the workers, and pass on their last messages. */
void
quic_pool_stop(void)
{
  for (unsigned i = 0; i < n_workers; i++)
    quic_worker_stop(&workers[i]);
  quic_mailbox_read(&box, &mail, handle_report, NULL);
  tor_event_free(mail_event);
  mainloop_event_free(post_event);
  quic_batch_clear(&mail);
  quic_mailbox_clear(&box);
  tor_free(workers);
  tor_free(sockets);
  n_workers = 0;
}

static void
take_socket_cb(quic_worker_t *worker, void *arg)
{
  const quic_totals_t totals = worker->sock.totals;
  (void) arg;
  worker->sock = sockets[worker - workers];
  worker->sock.totals = totals;
  worker->sock_is_full = false;
}

int
quic_pool_bind(tq_address_t address)
{
  if (quic_socket_open(&sockets[0], address) < 0)
    return -1;
  for (unsigned i = 1; i < n_workers; i++)
    quic_socket_join(&sockets[i], &sockets[0]);
  if (n_workers > 1 && sockets[n_workers - 1].space)
    quic_socket_steer(&sockets[0], n_workers);
  call_all(take_socket_cb, NULL);
  return sockets[0].address.port;
}

static void
drop_socket_cb(quic_worker_t *worker, void *arg)
{
  (void) arg;
  tq_end_all(worker->endpoint);
  quic_socket_send(&worker->sock, worker->endpoint);
  worker->sock.fd = TOR_INVALID_SOCKET;
}

void
quic_pool_unbind(void)
{
  call_all(drop_socket_cb, NULL);
  for (unsigned i = 0; i < n_workers; i++)
    quic_socket_close(&sockets[i]);
}

typedef struct {
  const quic_identity_t *identity;
  bool ok;
} listen_call_t;

static void
listen_cb(quic_worker_t *worker, void *arg)
{
  listen_call_t *call = arg;
  const quic_identity_t *id = call->identity;
  call->ok &= tq_listen(worker->endpoint, id->cert, id->cert_len, id->key,
                        id->key_len, id->reset_key);
}

bool
quic_pool_listen(const quic_identity_t *identity)
{
  listen_call_t call = { identity, true };
  call_all(listen_cb, &call);
  return call.ok;
}

size_t
quic_pool_backlog(void)
{
  size_t total = 0;
  for (unsigned i = 0; i < n_workers; i++)
    total += sockets[i].space ? quic_socket_backlog(&sockets[i]) : 0;
  return total;
}

static void
totals_cb(quic_worker_t *worker, void *arg)
{
  quic_totals_t *sum = arg;
  const quic_totals_t *own = &worker->sock.totals;
  const tq_totals_t links = tq_totals(worker->endpoint);
  sum->links.links += links.links;
  sum->links.streams += links.streams;
  sum->links.retransmissions += links.retransmissions;
  sum->links.retries += links.retries;
  sum->bytes_in += own->bytes_in;
  sum->bytes_out += own->bytes_out;
  sum->refusals += own->refusals;
  if (own->refusals)
    sum->refusal = own->refusal;
}

quic_totals_t
quic_pool_totals(void)
{
  quic_totals_t sum = { 0 };
  call_all(totals_cb, &sum);
  return sum;
}

size_t
quic_pool_heap_bytes(void)
{
  size_t total = quic_batch_get_total_allocation();
  for (unsigned i = 0; i < n_workers; i++)
    total += workers[i].heap_bytes;
  return total;
}

static void
shed_cb(quic_worker_t *worker, void *arg)
{
  size_t *bytes = arg;
  *bytes = tq_shed(worker->endpoint, *bytes);
}

/** Take from the workers that hold most, down to one level for all, so that
 * one whose links hold little loses none. */
size_t
quic_pool_shed(size_t bytes)
{
  const size_t total = quic_pool_heap_bytes();
  const size_t level = (total - MIN(bytes, total)) / n_workers;
  size_t shed = 0;
  for (unsigned i = 0; i < n_workers && shed < bytes; i++) {
    const size_t held = workers[i].heap_bytes;
    size_t share = MIN(held - MIN(held, level), bytes - shed);
    quic_worker_call(&workers[i], shed_cb, &share);
    shed += share;
  }
  return shed;
}
