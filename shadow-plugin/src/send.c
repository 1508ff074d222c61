/* Sending on a UDP socket: control messages, the path MTU and segmentation (UDP_SEGMENT). */
#include "plugin.h"

enum {
  MAX_SEGMENTS = 128,       /* UDP_MAX_SEGMENTS; it was 64 before Linux 6.9 */
  LIFTED_BUFFER = 64 << 20, /* more than any queue plus one batch */
};

/* Shadow picks the source from the destination, so only that choice can be honoured. */
static long check_source(int fd, const struct msghdr *message, const struct in_pktinfo *info) {
  in_addr_t wanted = info->ipi_spec_dst.s_addr, destination;
  if (wanted && !is_local(wanted))
    return -ENETUNREACH;
  if (destination_of(fd, message, &destination) < 0)
    return 0; /* the send itself reports it */
  in_addr_t source = source_for(destination);
  if ((wanted && wanted != source) ||
      (info->ipi_ifindex && info->ipi_ifindex != interface_of(source)))
    return refuse(EINVAL, "IP_PKTINFO with another source or interface than the route's");
  return 0;
}

/* There is nowhere to carry the value, but a bad one fails as it would on Linux. */
static long check_tos(const void *data, size_t size) {
  int tos = 0;
  if (size != sizeof tos && size != 1)
    return -EINVAL;
  memcpy(&tos, data, size);
  return tos < 0 || tos > UINT8_MAX ? -EINVAL : 0;
}

static long read_control(int fd, const struct msghdr *message, size_t *segment) {
  if (message->msg_controllen && !message->msg_control)
    return -EFAULT;
  for (size_t at = 0; at + sizeof(struct cmsghdr) <= message->msg_controllen;) {
    const char *start = (const char *)message->msg_control + at, *data = start + CMSG_LEN(0);
    struct cmsghdr header;
    memcpy(&header, start, sizeof header);
    if (header.cmsg_len < CMSG_LEN(0) || header.cmsg_len > message->msg_controllen - at)
      return -EINVAL;
    size_t size = header.cmsg_len - CMSG_LEN(0);
    int level = header.cmsg_level, type = header.cmsg_type;
    long result = 0;

    if (level == SOL_UDP && type == UDP_SEGMENT) {
      uint16_t value;
      if (size != sizeof value)
        return -EINVAL;
      memcpy(&value, data, size);
      *segment = value;
    } else if (level == SOL_IP && type == IP_PKTINFO) {
      struct in_pktinfo info;
      if (size != sizeof info)
        return -EINVAL;
      memcpy(&info, data, size);
      result = check_source(fd, message, &info);
    } else if (level == SOL_IP && type == IP_TOS) {
      result = check_tos(data, size);
    } else if (level == SOL_UDP || level == SOL_IP || level == SOL_SOCKET) {
      /* Other levels are not meant for this socket, and Linux skips them too. */
      result = refuse(EINVAL, "control message %d at level %d: Shadow cannot model it", type, level);
    }
    if (result < 0)
      return result;
    at += CMSG_ALIGN(header.cmsg_len);
  }
  return 0;
}

/* Shadow does not fragment, and a packet larger than its token bucket stops the interface. */
static long check_mtu(int fd, const struct udp *udp, const struct msghdr *message, size_t size,
                      bool segmented) {
  in_addr_t destination;
  if (size <= PATH_MTU - HEADER_BYTES || destination_of(fd, message, &destination) < 0 ||
      is_local(destination))
    return 0;
  int mode = udp->mtu_discover;
  if (segmented || mode == IP_PMTUDISC_DO || mode == IP_PMTUDISC_PROBE ||
      mode == IP_PMTUDISC_INTERFACE)
    return -EMSGSIZE;
  return refuse(EMSGSIZE, "a datagram above %d bytes, which Linux would fragment",
                PATH_MTU - HEADER_BYTES);
}

static long send_datagram(int fd, const struct msghdr *message, size_t offset, size_t size,
                          int flags) {
  struct iovec slice[message->msg_iovlen + 1];
  struct msghdr part = {.msg_name = message->msg_name, .msg_iov = slice};
  part.msg_namelen = part.msg_name ? message->msg_namelen : 0;
  part.msg_iovlen = slice_message(message, offset, size, slice);
  /* sendto costs Shadow fewer reads of our memory. */
  if (part.msg_iovlen == 1)
    return sys(SYS_sendto, fd, slice->iov_base, size, flags, part.msg_name, part.msg_namelen);
  return sys(SYS_sendmsg, fd, &part, flags);
}

/* Linux admits a batch whole if the buffer has any room. So once the first segment is in, lift
 * the buffer's limit for the rest if they need it. */
static long send_rest(int fd, struct udp *udp, const struct msghdr *message, size_t length,
                      size_t segment, int flags) {
  long result = 0, limit = -1;
  lock(&udp->busy);
  for (size_t offset = segment; offset < length && result >= 0; offset += segment) {
    size_t size = smaller(segment, length - offset);
    result = send_datagram(fd, message, offset, size, flags | MSG_DONTWAIT);
    if (result == -EAGAIN && limit < 0) {
      limit = get_int_option(fd, SOL_SOCKET, SO_SNDBUF);
      set_int_option(fd, SOL_SOCKET, SO_SNDBUF, (int)(limit / 2 + LIFTED_BUFFER));
      result = send_datagram(fd, message, offset, size, flags | MSG_DONTWAIT);
    }
  }
  if (limit >= 0)
    set_int_option(fd, SOL_SOCKET, SO_SNDBUF, (int)(limit / 2));
  unlock(&udp->busy);
  return result < 0 ? result : (long)length;
}

long udp_send(int fd, struct udp *udp, const struct msghdr *message, int flags) {
  if (flags & MSG_OOB)
    return -EOPNOTSUPP;
  if (flags & (MSG_MORE | MSG_DONTROUTE))
    return refuse(EOPNOTSUPP, "MSG_MORE or MSG_DONTROUTE on a UDP socket");
  flags &= MSG_DONTWAIT | MSG_NOSIGNAL; /* the others change no datagram on Linux */

  long total = message_length(message), result;
  size_t length = (size_t)total, segment = (size_t)udp->segment;
  if (total < 0)
    return total;
  if (length > MAX_PAYLOAD)
    return -EMSGSIZE;
  if ((result = read_control(fd, message, &segment)) < 0)
    return result;
  size_t first = segment ? smaller(segment, length) : length;
  if ((result = check_mtu(fd, udp, message, first, segment != 0)) < 0)
    return result;
  if (segment && length > segment * MAX_SEGMENTS)
    return -EINVAL;

  result = send_datagram(fd, message, 0, first, flags);
  if (result < 0 || first == length)
    return result;
  return send_rest(fd, udp, message, length, segment, flags);
}
