/**
 * @file quic_endpoint.c
 * @brief Run the one QUIC endpoint and its socket in Tor's event loop.
 **/

#include "torquic/quic_endpoint.h"

#include "app/config/config.h"
#include "core/mainloop/connection.h"
#include "core/mainloop/mainloop.h"
#include "core/mainloop/netstatus.h"
#include "core/or/connection_st.h"
#include "feature/relay/router.h"
#include "lib/evloop/compat_libevent.h"
#include "torquic/hooks.h"
#include "torquic/options.h"
#include "torquic/quic_conn.h"
#include "torquic/quic_tls.h"

#include <event2/event.h>

/** Made when first needed and kept until exit, while sockets come and go. */
static tq_endpoint_t *endpoint = NULL;
static quic_socket_t sock = { .fd = TOR_INVALID_SOCKET };
/** What the socket was last asked to bind. Port 0 means no listener. */
static tq_address_t wanted;
/** Whether the socket is on the ORPort. */
static bool listening = false;

static struct event *read_event = NULL, *write_event = NULL;
/** Collects the endpoint's output, after the callbacks that are due. */
static mainloop_event_t *pump_event = NULL;
static mainloop_event_t *timer_event = NULL;

/** Return the endpoint to look at, or NULL if QUIC never started. */
const tq_endpoint_t *
quic_endpoint_peek(void)
{
  return endpoint;
}

/** Return the endpoint to change, and arrange to collect what results. */
tq_endpoint_t *
quic_endpoint_use(void)
{
  mainloop_event_activate(pump_event);
  return endpoint;
}

const quic_socket_t *
quic_endpoint_socket(void)
{
  return &sock;
}

bool
quic_endpoint_is_listening(void)
{
  return listening;
}

static bool
dispatch_events(void)
{
  tq_event_t event;
  bool any = false;
  while (tq_poll_event(endpoint, &event)) {
    quic_conn_handle_event(&event);
    any = true;
  }
  return any;
}

static void
pump_cb(mainloop_event_t *event, void *arg)
{
  (void) event;
  (void) arg;
  do {
    if (write_event && !event_pending(write_event, EV_WRITE, NULL) &&
        !quic_socket_send(&sock, endpoint))
      event_add(write_event, NULL);
  } while (dispatch_events());

  int64_t usec = tq_timeout_usec(endpoint);
  if (usec < 0) {
    mainloop_event_cancel(timer_event);
    return;
  }
  /* libevent's coarse clock can fire a timer early; never spin on that. */
  usec = MAX(usec, 1);
  const struct timeval delay = { usec / 1000000, usec % 1000000 };
  mainloop_event_schedule(timer_event, &delay);
}

static void
timer_cb(mainloop_event_t *event, void *arg)
{
  (void) event;
  (void) arg;
  tq_on_timeout(quic_endpoint_use());
}

static void
socket_cb(evutil_socket_t fd, short what, void *arg)
{
  (void) fd;
  (void) arg;
  if (what & EV_READ) {
    if (listening)
      quic_tls_update_identity(endpoint);
    quic_socket_receive(&sock, endpoint);
    /* Let Tor read first, so that one packet can carry every answer. */
    dispatch_events();
  }
  mainloop_event_activate(pump_event);
}

/** End every link, as far as one attempt to send allows, and close. */
static void
close_socket(void)
{
  if (!SOCKET_OK(sock.fd))
    return;
  tq_end_all(quic_endpoint_use());
  quic_socket_send(&sock, endpoint);
  tor_event_free(read_event);
  tor_event_free(write_event);
  quic_socket_close(&sock);
  listening = false;
}

static void
open_socket(void)
{
  if (!endpoint) {
    const tq_settings_t settings = torquic_link_settings();
    endpoint = tq_new(&settings);
    tor_assert(endpoint);
    pump_event = mainloop_event_new(pump_cb, NULL);
    timer_event = mainloop_event_new(timer_cb, NULL);
  }
  listening = wanted.port && quic_socket_open(&sock, wanted) == 0;
  if (listening) {
    log_notice(LD_NET, "Opened QUIC listener on UDP port %d.", sock.port);
  } else if (wanted.port) {
    log_warn(LD_NET, "Could not bind UDP port %d for QUICLink: %s. This relay "
             "will accept TCP links only.", wanted.port, strerror(errno));
  }
  if (!listening &&
      quic_socket_open(&sock, (tq_address_t) { wanted.ip, 0 }) < 0) {
    static ratelim_t limit = RATELIM_INIT(600);
    log_fn_ratelim(&limit, LOG_WARN, LD_NET, "Could not open a UDP socket "
                   "for QUICLink: %s.", strerror(errno));
    return;
  }
  struct event_base *base = tor_libevent_get_base();
  read_event = tor_event_new(base, sock.fd, EV_READ|EV_PERSIST, socket_cb, 0);
  write_event = tor_event_new(base, sock.fd, EV_WRITE, socket_cb, NULL);
  event_add(read_event, NULL);
  mark_my_descriptor_dirty("QUIC socket changed");
}

static bool
is_ipv4_or_listener(const connection_t *conn)
{
  return conn->type == CONN_TYPE_OR_LISTENER && !conn->marked_for_close &&
         conn->socket_family == AF_INET;
}

/** Return the first IPv4 ORPort, or else where to connect from. */
static tq_address_t
choose_address(void)
{
  const or_options_t *options = get_options();
  if (options->ORPort_set && !options->BridgeRelay) {
    SMARTLIST_FOREACH_BEGIN(get_connection_array(), connection_t *, conn) {
      if (is_ipv4_or_listener(conn))
        return (tq_address_t) { tor_addr_to_ipv4h(&conn->addr), conn->port };
    } SMARTLIST_FOREACH_END(conn);
    /* A hibernating relay closes its listeners but keeps its links. */
    if (SOCKET_OK(sock.fd))
      return wanted;
  }
  const tor_addr_t *source =
    &options->OutboundBindAddresses[OUTBOUND_ADDR_OR][0];
  if (tor_addr_is_null(source))
    source = &options->OutboundBindAddresses[OUTBOUND_ADDR_ANY][0];
  return (tq_address_t) { tor_addr_to_ipv4h(source), 0 };
}

/** Make the socket follow the options and the ORPort. Return true iff it is
 * open. */
bool
quic_endpoint_sync(void)
{
  if (!torquic_get_options()->QUICLink ||
      get_options()->command != CMD_RUN_TOR || net_is_completely_disabled()) {
    close_socket();
    return false;
  }
  const tq_address_t address = choose_address();
  if (!SOCKET_OK(sock.fd) || address.ip != wanted.ip ||
      address.port != wanted.port) {
    close_socket();
    wanted = address;
    open_socket();
  }
  return SOCKET_OK(sock.fd);
}

/** Return the bytes that QUIC holds, for MaxMemInQueues. */
size_t
quic_get_total_allocation(void)
{
  return endpoint ? tq_heap_bytes() : 0;
}

/** Give up circuits and links, and return the bytes that this will free. */
size_t
quic_handle_oom(size_t bytes_to_remove)
{
  /* The memory comes back a moment later. Take no more victims until then. */
  static time_t last_time = 0;
  static size_t shed = 0;
  if (last_time != approx_time()) {
    last_time = approx_time();
    shed = tq_shed(quic_endpoint_use(), bytes_to_remove);
    log_notice(LD_GENERAL, "We're low on memory. Giving up QUIC circuits and "
               "links that hold %"TOR_PRIuSZ" bytes.", shed);
  }
  return MIN(shed, quic_get_total_allocation());
}

void
quic_endpoint_free_all(void)
{
  close_socket();
  mainloop_event_free(pump_event);
  mainloop_event_free(timer_event);
  quic_tls_free_all();
  tq_free(endpoint);
  endpoint = NULL;
}
