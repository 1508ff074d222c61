/* Routes and the path MTU. */
#include "check.h"

#include <linux/rtnetlink.h>

static void look_up(struct in_addr destination) {
  int fd = (int)must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
  struct {
    struct nlmsghdr header;
    struct rtmsg route;
    struct rtattr attribute;
    struct in_addr address;
  } request = {{sizeof request, RTM_GETROUTE, NLM_F_REQUEST | NLM_F_ACK, 77, 0},
               {.rtm_family = AF_INET, .rtm_dst_len = 32},
               {RTA_LENGTH(sizeof destination), RTA_DST},
               destination};
  struct nlmsghdr reply[64];
  must(send(fd, &request, sizeof request, 0));
  readable(fd);
  must(recv(fd, reply, sizeof reply, 0));
  if (reply->nlmsg_type != RTM_NEWROUTE || reply->nlmsg_seq != 77) {
    say("error");
    return;
  }
  int left = (int)RTM_PAYLOAD(reply);
  for (struct rtattr *at = RTM_RTA(NLMSG_DATA(reply)); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
    if (at->rta_type == RTA_OIF)
      say("if=%d", *(int *)RTA_DATA(at));
    if (at->rta_type == RTA_PREFSRC)
      say("from=%s", inet_ntoa(*(struct in_addr *)RTA_DATA(at)));
  }
  must(recv(fd, reply, sizeof reply, 0));
  say(reply->nlmsg_type == NLMSG_ERROR && !*(int *)NLMSG_DATA(reply) ? "ack" : "no ack");
}

static void routes(void) {
  look_up(rx_address.sin_addr);
  look_up(echo.sin_addr);
}

static struct in_addr own_address(int fd) {
  struct sockaddr_in local;
  must(getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}));
  return local.sin_addr;
}

static void local_name(void) {
  must(connect(rx, (struct sockaddr *)&echo, sizeof echo));
  say("%s", inet_ntoa(own_address(rx)));
}

static void mtu(void) {
  outcome(get_option(rx, SOL_IP, IP_MTU));
  outcome(get_option(tx, SOL_IP, IP_MTU));
  outcome(get_option(connected_to(&echo), SOL_IP, IP_MTU));
}

static void discovery_modes(void) {
  outcome(get_option(tx, SOL_IP, IP_MTU_DISCOVER));
  outcome(set_option(tx, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE));
  outcome(get_option(tx, SOL_IP, IP_MTU_DISCOVER));
  outcome(set_option(tx, SOL_IP, IP_MTU_DISCOVER, 6));
}

static void large_locally(void) {
  struct sockaddr_in own = rx_address;
  own.sin_addr = own_address(connected_to(&echo));
  must(send(tx, pattern, 60000, 0));
  must(sendto(udp_socket(), pattern, 9000, 0, (struct sockaddr *)&own, sizeof own));
  usleep(20000);
  arrivals();
}

static int unfragmented(void) {
  int fd = connected_to(&echo);
  must(set_option(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO));
  return fd;
}

static void at_the_limit(void) {
  int fd = unfragmented();
  outcome(send(fd, pattern, 1472, 0));
  outcome(send(fd, pattern, 1473, 0));
  outcome(write(fd, pattern, 1473));
  outcome(sendto(fd, pattern, 1473, 0, (struct sockaddr *)&echo, sizeof echo));
}

/* The error was EINVAL before Linux 6.14. */
static void large_segments(void) {
  int fd = unfragmented();
  outcome(send_segments(fd, 2 * 1472, 1472));
  say(send_segments(fd, 2 * 1473, 1473) < 0 && (errno == EMSGSIZE || errno == EINVAL) ? "refused"
                                                                                      : "sent");
}

static void fragmentation(void) { outcome(send(connected_to(&echo), pattern, 1473, 0)); }

static void after_oversized(void) {
  send(connected_to(&echo), pattern, 9000, 0);
  int fd = connected_to(&echo);
  must(send(fd, pattern, 10, 0));
  say(readable(fd) ? "link works" : "link stuck");
}

const struct check PATH[] = {
    {"RTM_GETROUTE", "loopback; a peer", routes},
    {"getsockname", "bound to any, then connected", local_name},
    {"IP_MTU", "unconnected, loopback, a peer", mtu},
    {"IP_MTU_DISCOVER", "default, set, read, bad value", discovery_modes},
    {"path MTU", "large datagrams to this host", large_locally},
    {"path MTU", "1,472; 1,473 by send, write, sendto", at_the_limit},
    {"path MTU", "segments of 1,472 and 1,473", large_segments},
    {"differs", "1,473 bytes, fragmenting allowed", fragmentation},
    {"path MTU", "after 9,000 bytes to a peer", after_oversized},
    {0},
};
