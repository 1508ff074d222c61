/* A TCP sender that writes as KIST does, to check the backlog that it is told against a pcap.
 *
 *   kist_writer ADDRESS   every 2 ms print: microseconds, bytes written, bytes unsent, window
 *   kist_writer --sink */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

enum { PORT = 7001, ROUNDS = 5000, INTERVAL_US = 2000, LARGEST_WRITE = 4096 };

static char buffer[1 << 16];

static long must(long result) {
  if (result < 0) {
    perror("kist_writer");
    exit(1);
  }
  return result;
}

static void send_like_kist(int fd) {
  long written = 0, size = 0;
  must(fcntl(fd, F_SETFL, O_NONBLOCK));
  for (int round = 0; round < ROUNDS; round++) {
    struct tcp_info info;
    struct timeval now;
    int unsent;
    must(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    must(ioctl(fd, SIOCOUTQNSD, &unsent));
    gettimeofday(&now, NULL);
    printf("%ld %ld %d %u\n", now.tv_sec * 1000000 + now.tv_usec, written, unsent,
           info.tcpi_snd_cwnd);
    long window = info.tcpi_snd_cwnd, free = window - info.tcpi_unacked;
    long limit = (window + (free > 0 ? free : 0)) * info.tcpi_snd_mss - unsent;
    /* Uneven writes, so that packets differ in size. */
    while (limit > 0 && (size = write(fd, buffer, 1 + (size_t)rand() % LARGEST_WRITE)) > 0) {
      limit -= size;
      written += size;
    }
    usleep(INTERVAL_US);
  }
}

int main(int argc, char **argv) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  int fd = (int)must(socket(AF_INET, SOCK_STREAM, 0));
  if (argc == 2 && !strcmp(argv[1], "--sink")) {
    must(bind(fd, (struct sockaddr *)&address, sizeof address));
    must(listen(fd, 1));
    int peer = (int)must(accept(fd, NULL, NULL));
    while (must(read(peer, buffer, sizeof buffer)))
      continue;
    sleep(3600);
  } else if (argc == 2 && inet_aton(argv[1], &address.sin_addr)) {
    must(connect(fd, (struct sockaddr *)&address, sizeof address));
    send_like_kist(fd);
  } else {
    fputs("usage: kist_writer ADDRESS | --sink\n", stderr);
    return 2;
  }
  return 0;
}
