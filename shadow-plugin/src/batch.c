/* sendmmsg(2) and recvmmsg(2), which Shadow lacks, as loops. */
#include "plugin.h"

enum { NS_PER_S = 1000000000, FOREVER_S = 1 << 30 };

/* An error after the first message ends the batch and is left for the next call to meet. */
static long outcome(unsigned done, long result) { return done || result >= 0 ? done : result; }

long send_batch(int fd, struct mmsghdr *messages, unsigned count, int flags) {
  if (count && !messages)
    return -EFAULT;
  unsigned done = 0;
  long result = 0;
  while (done < smaller(count, MAX_IOVECS)) {
    struct mmsghdr *message = &messages[done];
    if ((result = send_message(fd, &message->msg_hdr, flags)) < 0)
      break;
    message->msg_len = (unsigned)result;
    done++;
    if (result < message_length(&message->msg_hdr)) /* a stream took only part */
      break;
  }
  return outcome(done, result);
}

long receive_batch(int fd, struct mmsghdr *messages, unsigned count, int flags,
                   struct timespec *timeout) {
  int64_t deadline = 0;
  if (timeout) {
    if (timeout->tv_sec < 0 || timeout->tv_nsec < 0 || timeout->tv_nsec >= NS_PER_S)
      return -EINVAL;
    int64_t seconds = (int64_t)smaller((size_t)timeout->tv_sec, FOREVER_S);
    deadline = monotonic_ns() + seconds * NS_PER_S + timeout->tv_nsec;
  }
  if (count && !messages)
    return -EFAULT;
  unsigned done = 0;
  long result = 0;
  bool drained = false; /* spares the call that would only learn the same */
  while (done < count && !(drained && (flags & MSG_DONTWAIT))) {
    result = receive_message(fd, &messages[done].msg_hdr, flags & ~MSG_WAITFORONE, &drained);
    if (result < 0)
      break;
    messages[done++].msg_len = (unsigned)result;
    if (flags & MSG_WAITFORONE)
      flags |= MSG_DONTWAIT;
    /* As on Linux, the timeout is looked at only after a datagram. */
    if (timeout) {
      int64_t left = deadline - monotonic_ns();
      *timeout = left > 0 ? (struct timespec){left / NS_PER_S, left % NS_PER_S}
                          : (struct timespec){0};
      if (left <= 0)
        break;
    }
  }
  return outcome(done, result);
}
