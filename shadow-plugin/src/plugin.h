/* Linux's UDP features for processes in stock Shadow. docs/plugin.md describes the behaviour.
 *
 * Functions that stand for a system call return its result, or minus an errno value. */
#ifndef TORQUIC_PLUGIN_H
#define TORQUIC_PLUGIN_H

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define EXPORT __attribute__((visibility("default")))

enum {
  PATH_MTU = 1500,      /* Shadow's interface is certain to send a packet of this size */
  LOCAL_MTU = 65535,    /* what IP_MTU says for Linux's loopback */
  HEADER_BYTES = 28,    /* IPv4 and UDP */
  MAX_PAYLOAD = LOCAL_MTU - HEADER_BYTES,
  MAX_IOVECS = 1024,
};

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* hook.c */

/* Handle a call from the application. This one has libc's convention: -1 and errno. */
long intercept(long number, long a, long b, long c, long d, long e, long f);
/* Make a call to Shadow. sys() casts its arguments and pads them with zeros. */
long forward(long number, long a, long b, long c, long d, long e, long f);
#define PADDED(call, n, a, b, c, d, e, f, ...) \
  call(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define sys(...) PADDED(forward, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* dispatch.c */

long dispatch(long number, long a, long b, long c, long d, long e, long f);
long send_message(int fd, const struct msghdr *message, int flags);
/* Sets *drained, unless it is NULL, if it saw that no datagram is left. */
long receive_message(int fd, struct msghdr *message, int flags, bool *drained);

/* util.c */

void log_line(const char *text);
/* Log the reason, once per process, and return -error. */
long refuse(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Never hold a lock across a call that can block. */
void lock(atomic_flag *flag);
void unlock(atomic_flag *flag);
int64_t monotonic_ns(void);
long get_int_option(int fd, int level, int name);
long set_int_option(int fd, int level, int name, int value);
long message_length(const struct msghdr *message);
/* Describe `length` bytes from `offset` of the message. `slice` has room for all its iovecs. */
size_t slice_message(const struct msghdr *message, size_t offset, size_t length,
                     struct iovec *slice);

/* sockets.c */

/* Options of one UDP socket, in memory that stays shared across fork, as a socket does. */
struct udp {
  atomic_flag busy; /* held while one call is being made out of several */
  int segment, gro, pktinfo, tos, recvtos, mtu_discover, reuseaddr, timestamp, timestampns;
};

/* The packets of one TCP socket that may be unacknowledged. */
struct backlog {
  atomic_flag busy;
  uint16_t *sizes; /* payload of each; the live ones are [first, end), oldest first */
  size_t first, end, capacity;
  size_t bytes;                /* their sum */
  size_t stale;                /* acknowledged bytes that Shadow still counts as on the wire */
  size_t unsent;               /* bytes that had not left the host at measured_ns */
  int64_t measured_ns;         /* 0 after a write */
  uint32_t usual, period_peak; /* most packets on the wire: smoothed, and since period_ns */
  int64_t period_ns;
};

/* The latest route look-up on one netlink socket. */
struct route_query {
  bool route_due, ack_due;
  uint32_t sequence;
  in_addr_t destination;
};

enum kind { KIND_OTHER, KIND_UDP, KIND_TCP, KIND_ROUTE };

/* One open socket, which any number of descriptors may name. */
struct sock {
  atomic_int references;
  enum kind kind;
  union {
    struct udp *udp;
    struct backlog backlog;
    struct route_query query;
  };
};

void sock_start(void);
/* The descriptor's socket, never NULL. Give it back with sock_put(). */
struct sock *sock_get(long fd);
void sock_put(struct sock *sock);
/* Start tracking the descriptor that a call returned, and pass that result on. */
long sock_opened(long fd, enum kind kind);
enum kind sock_kind(int domain, int type, int protocol);
enum kind sock_probe(int fd);
long sock_duplicated(int old_fd, long new_fd);
void sock_closed(unsigned first_fd, unsigned last_fd);

/* options.c */

long udp_setsockopt(int fd, struct udp *udp, int level, int name, const void *value,
                    socklen_t length);
long udp_getsockopt(int fd, struct udp *udp, int level, int name, void *value, socklen_t *length);
long udp_getsockname(int fd, struct sockaddr *address, socklen_t *length);
void udp_set_default_buffers(int fd);

/* send.c, receive.c, batch.c */

long udp_send(int fd, struct udp *udp, const struct msghdr *message, int flags);
long udp_receive(int fd, struct udp *udp, struct msghdr *message, int flags, bool *drained);
long send_batch(int fd, struct mmsghdr *messages, unsigned count, int flags);
long receive_batch(int fd, struct mmsghdr *messages, unsigned count, int flags,
                   struct timespec *timeout);

/* route.c */

/* The address that this host uses towards a peer, and the interface that owns it. */
in_addr_t source_for(in_addr_t peer);
int interface_of(in_addr_t local);
static inline bool is_local(in_addr_t address) { return source_for(address) == address; }
/* Where the message is going: its own address, or with NULL or none the socket's peer. */
long destination_of(int fd, const struct msghdr *message, in_addr_t *destination);
void route_sent(struct route_query *query, const struct msghdr *message);
long route_receive(int fd, struct route_query *query, struct msghdr *message, int flags);

/* backlog.c */

bool backlog_wanted(void);
void backlog_sent(int fd, struct backlog *backlog, const struct msghdr *message, size_t sent);
long backlog_info(int fd, struct backlog *backlog, void *value, socklen_t *length);
long backlog_queue(int fd, struct backlog *backlog, unsigned long request, int *bytes);

#endif
