/* How long TCP connections stand still where Linux's would not, when TORQUIC_TCP_STALL_LOG is set.
 *
 * Shadow's TCP takes no RTT samples, so its timeout lasts a second or more. A connection that has
 * had packets on the wire for about that long, and none acknowledged, is waiting for it. */
#include "plugin.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>

enum {
  TIMEOUT_NS = 800 * NS_PER_MS, /* Shadow's shortest, less one period of sampling */
  LINUX_TIMEOUT_NS = 200 * NS_PER_MS,
  BURST_PACKETS = 100, /* in one period */
};

static int64_t busy_ns, stalled_ns, stalled_ahead_ns;

void stalls_sample(int fd, struct tcp *tcp, int64_t now_ns) {
  struct standstill *still = &tcp->standstill;
  struct tcp_info info;
  in_addr_t peer;
  int64_t elapsed = now_ns - still->seen_ns;
  /* Shadow resets no connection, so what is sent to a peer that has closed stays for ever. */
  bool busy = backlog_refresh(fd, &tcp->backlog, &info) == 0 && tcp->backlog.bytes &&
              info.tcpi_state != TCP_CLOSE && info.tcpi_state != TCP_CLOSE_WAIT &&
              destination_of(fd, NULL, &peer) == 0 && !is_local(peer);
  uint64_t moved = tcp->backlog.acknowledged - still->acknowledged;
  /* A copy is measured, so that looking does not change the window that KIST is told. */
  struct backlog copy = tcp->backlog;
  /* With nothing on the wire, it waits for its reader or for the interface. */
  bool waiting = busy && !moved && backlog_measure(fd, &copy, &info) == 0 && !info.tcpi_unacked;
  bool ahead = still->ahead || waiting || moved >= BURST_PACKETS;
  int64_t length = busy && !moved && !waiting ? still->length_ns + elapsed : 0;
  int64_t counted = length >= TIMEOUT_NS ? length - LINUX_TIMEOUT_NS : 0;
  int64_t added = counted ? counted - still->counted_ns : 0;
  *still = (struct standstill){tcp->backlog.acknowledged, now_ns, length, counted, ahead};
  busy_ns += busy ? elapsed : 0;
  stalled_ns += added;
  stalled_ahead_ns += ahead ? added : 0;
}

/* The file is not kept open: Shadow runs short of descriptors before anything else. */
void stalls_report(const char *path) {
  if (!busy_ns)
    return;
  char line[80];
  int length = snprintf(line, sizeof line, "%lld %lld %lld %lld\n", (long long)time(NULL),
                        (long long)busy_ns / NS_PER_MS, (long long)stalled_ns / NS_PER_MS,
                        (long long)stalled_ahead_ns / NS_PER_MS);
  long fd = sys(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (fd < 0 || sys(SYS_write, fd, line, length) != length)
    refuse(EIO, "TORQUIC_TCP_STALL_LOG: that file cannot be written");
  if (fd >= 0)
    sys(SYS_close, fd);
  busy_ns = stalled_ns = stalled_ahead_ns = 0;
}
