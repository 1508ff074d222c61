/* Batches, segmentation, and control messages on the way out. */
#include "check.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/uio.h>

static void send_batch(size_t first, size_t second) {
  struct iovec parts[] = {{pattern, first}, {pattern, second}, {pattern, 0}};
  struct mmsghdr batch[3] = {0};
  for (int i = 0; i < 3; i++)
    batch[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
  long sent = must(sendmmsg(tx, batch, 3, 0));
  say("%ld sent, first %u", sent, batch[0].msg_len);
  arrivals();
}

static void batch_of_three(void) { send_batch(100, 200); }
static void batch_fails_later(void) { send_batch(100, 70000); }
static void batch_fails_first(void) { send_batch(70000, 100); }

static void segment_option(void) {
  must(set_option(tx, SOL_UDP, UDP_SEGMENT, 1000));
  outcome(get_option(tx, SOL_UDP, UDP_SEGMENT));
  must(send(tx, pattern, 2500, 0));
  arrivals();
}

static void segment_message(void) {
  outcome(send_segments(tx, 3500, 1000));
  arrivals();
}

static void segment_override(void) {
  must(set_option(tx, SOL_UDP, UDP_SEGMENT, 1000));
  must(send_segments(tx, 1200, 600));
  must(send_segments(tx, 1200, 0));
  arrivals();
}

static void segment_vectors(void) {
  struct iovec parts[] = {{pattern, 700}, {pattern, 0}, {pattern + 700, 1}, {pattern + 701, 1799}};
  must(set_option(tx, SOL_UDP, UDP_SEGMENT, 1000));
  must(writev(tx, parts, 4));
  must(write(tx, pattern, 1100));
  arrivals();
}

static void segment_count(void) {
  outcome(send_segments(tx, 64 * 10, 10));
  outcome(send_segments(tx, 129 * 10, 10));
  arrivals();
}

static void segment_total(void) {
  outcome(send_segments(tx, 65508, 1400));
  arrivals();
}

static void segment_bad_values(void) {
  outcome(set_option(tx, SOL_UDP, UDP_SEGMENT, -1));
  outcome(set_option(tx, SOL_UDP, UDP_SEGMENT, 65536));
  outcome(setsockopt(tx, SOL_UDP, UDP_SEGMENT, &(short){100}, sizeof(short)));
  outcome(send_with(tx, 2000, SOL_UDP, UDP_SEGMENT, &(int){1000}, sizeof(int)));
}

static void segment_full_buffer(void) {
  enum { SIZE = 1000, PER_BATCH = 10, MOST_BATCHES = 8 };
  int fd = connected_to(&echo), batches = 0, echoed = 0;
  must(set_option(fd, SOL_SOCKET, SO_SNDBUF, 3000));
  must(set_option(fd, SOL_UDP, UDP_SEGMENT, SIZE));
  must(fcntl(fd, F_SETFL, O_NONBLOCK));
  while (batches < MOST_BATCHES && send(fd, pattern, SIZE * PER_BATCH, 0) == SIZE * PER_BATCH)
    batches++;
  outcome(batches < MOST_BATCHES ? -1 : batches);
  must(fcntl(fd, F_SETFL, 0));
  must(send(fd, pattern, 1, 0));
  char buffer[SIZE];
  while (readable(fd) && recv(fd, buffer, SIZE, 0) == SIZE)
    echoed++;
  say("%s, buffer", batches && echoed == batches * PER_BATCH ? "whole" : "torn");
  outcome(get_option(fd, SOL_SOCKET, SO_SNDBUF));
}

static void send_from(const char *address) {
  struct in_pktinfo info = {.ipi_spec_dst = {inet_addr(address)}};
  outcome(send_with(tx, 10, SOL_IP, IP_PKTINFO, &info, sizeof info));
}

static void source_addresses(void) {
  send_from("127.0.0.1");
  send_from("0.0.0.0");
  send_from("11.9.9.9");
  arrivals();
}

static void tos_values(void) {
  must(set_option(tx, SOL_IP, IP_TOS, 0x12a));
  outcome(get_option(tx, SOL_IP, IP_TOS));
  outcome(send_with(tx, 10, SOL_IP, IP_TOS, &(int){2}, sizeof(int)));
  outcome(send_with(tx, 10, SOL_IP, IP_TOS, &(uint8_t){2}, 1));
  outcome(send_with(tx, 10, SOL_IP, IP_TOS, &(int){256}, sizeof(int)));
}

static void unknown_messages(void) {
  outcome(send_with(tx, 10, SOL_UDP, 999, &(int){0}, sizeof(int)));
  outcome(send_with(tx, 10, SOL_IPV6, IPV6_TCLASS, &(int){0}, sizeof(int)));
}

static void transmit_time(void) {
  int clock_and_flags[2] = {1 /* CLOCK_MONOTONIC */, 0};
  outcome(setsockopt(tx, SOL_SOCKET, SO_TXTIME, clock_and_flags, sizeof clock_and_flags));
}

static void time_to_live(void) { outcome(send_with(tx, 10, SOL_IP, IP_TTL, &(int){9}, sizeof(int))); }
static void corking(void) { outcome(send(tx, pattern, 10, MSG_MORE)); }

const struct check SENDING[] = {
    {"sendmmsg", "three messages", batch_of_three},
    {"sendmmsg", "second too long", batch_fails_later},
    {"sendmmsg", "first too long", batch_fails_first},
    {"UDP_SEGMENT", "as an option", segment_option},
    {"UDP_SEGMENT", "as a control message", segment_message},
    {"UDP_SEGMENT", "message overrides option", segment_override},
    {"UDP_SEGMENT", "writev and write", segment_vectors},
    {"UDP_SEGMENT", "64 and 129 segments", segment_count},
    {"UDP_SEGMENT", "65,508 bytes", segment_total},
    {"UDP_SEGMENT", "bad values and lengths", segment_bad_values},
    {"UDP_SEGMENT", "full send buffer", segment_full_buffer},
    {"IP_PKTINFO", "send from own, any, foreign", source_addresses},
    {"IP_TOS", "option; int, byte, bad message", tos_values},
    {"control messages", "unknown type; other protocol", unknown_messages},
    {"differs", "SO_TXTIME", transmit_time},
    {"differs", "IP_TTL control message", time_to_live},
    {"differs", "MSG_MORE", corking},
    {0},
};
