/**
 * @file nodelay.c
 * @brief With LinkNoDelay, TCP links do without Nagle's algorithm.
 *
 * Tor leaves it on, so a lone cell such as a SENDME waits until the short
 * segment before it is acknowledged. QUIC has no such wait.
 **/

#include "torquic/hooks.h"

#include "core/or/or_connection_st.h"
#include "torquic/options.h"

#include <netinet/tcp.h>

void
nodelay_conn_opened(const or_connection_t *conn)
{
  const int on = 1;
  if (!torquic_get_options()->LinkNoDelay || conn->quic)
    return;
  if (setsockopt(conn->base_.s, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
    log_warn(LD_NET, "LinkNoDelay: a socket refused TCP_NODELAY: %s",
             strerror(errno));
}
