/* conformance ADDRESS: run every case against the peer there; one line each, split by tabs.
 * conformance ADDRESS CASE: run the case of that name, without forking.
 * conformance --echo: be that peer. */
#include "check.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { ECHO_PORT = 7000, WAIT_MS = 10000, CASE_LIMIT_S = 30 };

struct sockaddr_in echo, rx_address;
uint8_t pattern[1 << 17];
int tx, rx;

void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  putchar(' ');
  fflush(stdout);
}

void outcome(long result) {
  if (result < 0)
    say("%s", strerrorname_np(errno));
  else
    say("%ld", result);
}

long must(long result) {
  if (result < 0) {
    outcome(result);
    _exit(0);
  }
  return result;
}

int udp_socket(void) { return (int)must(socket(AF_INET, SOCK_DGRAM, 0)); }

int connected_to(const struct sockaddr_in *peer) {
  int fd = udp_socket();
  must(connect(fd, (const struct sockaddr *)peer, sizeof *peer));
  return fd;
}

long set_option(int fd, int level, int name, int value) {
  return setsockopt(fd, level, name, &value, sizeof value);
}

long get_option(int fd, int level, int name) {
  int value = 0;
  return getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

bool readable(int fd) { return poll(&(struct pollfd){fd, POLLIN, 0}, 1, WAIT_MS) == 1; }

long send_with(int fd, size_t length, int level, int type, const void *data, size_t size) {
  _Alignas(struct cmsghdr) char control[64] = {0};
  struct msghdr message = {NULL, 0, &(struct iovec){pattern, length}, 1, control, CMSG_SPACE(size), 0};
  *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(size), level, type};
  memcpy(control + CMSG_LEN(0), data, size);
  return sendmsg(fd, &message, 0);
}

long send_segments(int fd, size_t length, uint16_t segment) {
  return send_with(fd, length, SOL_UDP, UDP_SEGMENT, &segment, sizeof segment);
}

void arrivals(void) {
  static uint8_t buffer[sizeof pattern];
  char text[256] = "";
  long size, previous = -1, run = 0, offset = 0;
  bool intact = true;
  must(send(connected_to(&rx_address), "$", 1, 0)); /* so that no case has to wait for silence */
  do {
    size = readable(rx) ? must(recv(rx, buffer, sizeof buffer, 0)) : -1;
    if (size == 1 && *buffer == '$')
      size = -1;
    if (size != previous && run) {
      size_t used = strlen(text);
      snprintf(text + used, sizeof text - used, run > 1 ? " %ldx%ld" : " %ld", previous, run);
      run = 0;
    }
    if (size > 0) {
      /* A datagram either goes on where the last one ended, or begins a new send. */
      offset = memcmp(buffer, pattern + offset, (size_t)size) ? 0 : offset;
      intact &= !memcmp(buffer, pattern + offset, (size_t)size);
      offset += size;
    }
    previous = size;
    run++;
  } while (size >= 0);
  say("[%s]%s", text + (*text != 0), intact ? "" : " corrupt");
}

static void run(const struct check *check, bool isolated) {
  printf("%s\t%s\t", check->feature, check->name);
  fflush(stdout);
  if (!isolated || fork() == 0) {
    alarm(CASE_LIMIT_S);
    rx = udp_socket();
    rx_address = (struct sockaddr_in){.sin_family = AF_INET};
    must(bind(rx, (struct sockaddr *)&rx_address, sizeof rx_address));
    must(getsockname(rx, (struct sockaddr *)&rx_address, &(socklen_t){sizeof rx_address}));
    rx_address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    tx = connected_to(&rx_address);
    check->run();
    _exit(0);
  }
  int status;
  wait(&status);
  puts(status ? "died" : "");
}

static void serve_echo(void) {
  int fd = udp_socket();
  must(bind(fd, (struct sockaddr *)&echo, sizeof echo));
  say("ready\n");
  for (;;) {
    struct sockaddr peer;
    socklen_t size = sizeof peer;
    long length = must(recvfrom(fd, pattern, sizeof pattern, 0, &peer, &size));
    sendto(fd, pattern, (size_t)length, 0, &peer, size);
  }
}

int main(int argc, char **argv) {
  echo = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(ECHO_PORT)};
  if (argc == 2 && !strcmp(argv[1], "--echo"))
    serve_echo();
  if (argc < 2 || argc > 3 || !inet_aton(argv[1], &echo.sin_addr)) {
    fputs("usage: conformance ADDRESS [CASE] | --echo\n", stderr);
    return 2;
  }
  for (size_t i = 0; i < sizeof pattern; i++)
    pattern[i] = (uint8_t)(i % 251);
  /* PATH is last: its last case stops stock Shadow's interface. */
  const struct check *lists[] = {SENDING, RECEIVING, STATE, PATH};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    for (const struct check *check = lists[i]; check->run; check++)
      if (argc == 2 || !strcmp(argv[2], check->name))
        run(check, argc == 2);
  return 0;
}
