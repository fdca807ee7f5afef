/*
 * delay_proxy: a loopback TCP proxy that simulates network latency.
 *
 *   cc -D_GNU_SOURCE -O2 -pthread -o delay_proxy delay_proxy.c
 *   delay_proxy LISTEN_PORT TARGET_PORT ROUND_TRIP_MS [STATS_PORT]
 *
 * Each direction is a delay line: data is read at once and delivered half a
 * round trip later, so pipelined and streamed data is delayed, not throttled
 * (up to max_in_flight bytes per direction). The TCP handshake is not delayed.
 *
 * Connecting to STATS_PORT returns one line and resets the counters:
 *
 *   round_trips=4 connections=0 bytes_up=812 bytes_down=9650
 *
 * Round trips are counted causally and summed over all connections: client data
 * starts a new one only if an answer to the previous one has been delivered.
 * Ten pipelined queries are one round trip. With no delay, answers can overtake
 * a pipeline that is still being sent, so count with a delay of 1 ms or more.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { read_size = 256 * 1024, max_in_flight = 64 * 1024 * 1024 };
enum { up, down }; /* client to server, server to client */
#define NS_PER_SECOND INT64_C(1000000000)

typedef struct Chunk {
  struct Chunk* next;
  int64_t due_ns;
  long trip; /* the round trip this data belongs to */
  size_t size, sent;
  char data[];
} Chunk;

typedef struct {
  int from, to;
  Chunk *head, *tail;
  size_t in_flight;
  long delivered_trip;
  bool at_eof, closed;
} Line;

static int target_port;
static int64_t one_way_ns;
static atomic_long round_trips, connections, bytes[2];

static int64_t now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * NS_PER_SECOND + t.tv_nsec;
}

static struct sockaddr_in loopback(int port) {
  return (struct sockaddr_in){
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int listen_on(int port) {
  struct sockaddr_in address = loopback(port);
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(fd, (struct sockaddr*)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
    fprintf(stderr, "delay_proxy: cannot listen on port %d: %s\n", port, strerror(errno));
    exit(1);
  }
  return fd;
}

/* Queues what can be read now. Returns the number of bytes queued. */
static size_t receive(Line* line, long trip) {
  char buffer[read_size];
  ssize_t size = recv(line->from, buffer, sizeof buffer, MSG_DONTWAIT);
  if (size <= 0) {
    line->at_eof = size == 0 || errno != EAGAIN;
    return 0;
  }
  Chunk* chunk = malloc(sizeof *chunk + size);
  if (!chunk) {
    abort();
  }
  *chunk = (Chunk){.due_ns = now_ns() + one_way_ns, .trip = trip, .size = size};
  memcpy(chunk->data, buffer, size);
  *(line->head ? &line->tail->next : &line->head) = chunk;
  line->tail = chunk;
  line->in_flight += size;
  return size;
}

static void drop_head(Line* line) {
  Chunk* chunk = line->head;
  line->head = chunk->next;
  line->in_flight -= chunk->size;
  free(chunk);
}

/* Sends what is due, and passes on the end of the stream after the last chunk. */
static void deliver(Line* line) {
  while (line->head && line->head->due_ns <= now_ns()) {
    Chunk* chunk = line->head;
    ssize_t sent = send(line->to, chunk->data + chunk->sent, chunk->size - chunk->sent, MSG_DONTWAIT);
    if (sent < 0 && errno == EAGAIN) {
      return;
    }
    if (sent < 0) { /* the receiver is gone */
      line->at_eof = true;
      while (line->head) {
        drop_head(line);
      }
      break;
    }
    line->delivered_trip = chunk->trip;
    chunk->sent += sent;
    if (chunk->sent == chunk->size) {
      drop_head(line);
    }
  }
  if (line->at_eof && !line->head && !line->closed) {
    shutdown(line->to, SHUT_WR);
    line->closed = true;
  }
}

/* Sleeps until a line can read, can write, or has a chunk falling due. */
static void wait_for_work(const Line lines[2], bool readable[2]) {
  struct pollfd fds[4];
  int64_t now = now_ns(), wait_ns = 3600 * NS_PER_SECOND;
  for (int i = up; i <= down; i++) {
    const Line* line = &lines[i];
    bool can_read = !line->at_eof && line->in_flight < max_in_flight;
    bool is_due = line->head && line->head->due_ns <= now;
    fds[i] = (struct pollfd){.fd = can_read ? line->from : -1, .events = POLLIN};
    fds[2 + i] = (struct pollfd){.fd = is_due ? line->to : -1, .events = POLLOUT};
    if (line->head && !is_due && line->head->due_ns - now < wait_ns) {
      wait_ns = line->head->due_ns - now;
    }
  }
  ppoll(fds, 4, &(struct timespec){wait_ns / NS_PER_SECOND, wait_ns % NS_PER_SECOND}, NULL);
  readable[up] = fds[up].revents != 0;
  readable[down] = fds[down].revents != 0;
}

static void relay(int client, int server) {
  Line lines[2] = {[up] = {.from = client, .to = server}, [down] = {.from = server, .to = client}};
  long counted_trips = 0;

  while (!lines[up].closed || !lines[down].closed) {
    bool readable[2];
    wait_for_work(lines, readable);
    if (readable[up]) {
      long trip = lines[down].delivered_trip + 1;
      size_t size = receive(&lines[up], trip);
      bytes[up] += size;
      if (size > 0 && trip > counted_trips) {
        counted_trips = trip;
        round_trips++;
      }
    }
    if (readable[down]) {
      bytes[down] += receive(&lines[down], lines[up].delivered_trip);
    }
    deliver(&lines[up]);
    deliver(&lines[down]);
  }
}

static void* serve_client(void* argument) {
  int client = (int)(intptr_t)argument;
  int server = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = loopback(target_port);

  if (connect(server, (struct sockaddr*)&address, sizeof address) == 0) {
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connections++;
    relay(client, server);
  }
  close(server);
  close(client);
  return NULL;
}

static void* serve_stats(void* argument) {
  for (;;) {
    int fd = accept((int)(intptr_t)argument, NULL, NULL);
    if (fd < 0) {
      continue;
    }
    dprintf(fd, "round_trips=%ld connections=%ld bytes_up=%ld bytes_down=%ld\n", atomic_exchange(&round_trips, 0),
            atomic_exchange(&connections, 0), atomic_exchange(&bytes[up], 0), atomic_exchange(&bytes[down], 0));
    close(fd);
  }
  return NULL;
}

static void spawn(void* (*serve)(void*), int fd) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, serve, (void*)(intptr_t)fd) == 0) {
    pthread_detach(thread);
  } else {
    close(fd);
  }
}

static double number(const char* text) {
  char* end = NULL;
  double value = strtod(text, &end);
  if (end == text || *end != '\0') {
    fprintf(stderr, "not a number: %s\n", text);
    exit(2);
  }
  return value;
}

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) {
    fprintf(stderr, "usage: %s LISTEN_PORT TARGET_PORT ROUND_TRIP_MS [STATS_PORT]\n", argv[0]);
    return 2;
  }
  target_port = (int)number(argv[2]);
  one_way_ns = (int64_t)(number(argv[3]) * 1e6 / 2);
  signal(SIGPIPE, SIG_IGN);
  prctl(PR_SET_TIMERSLACK, 1); /* the default would add 50 us to every delay */

  int listener = listen_on((int)number(argv[1]));
  if (argc == 5) {
    spawn(serve_stats, listen_on((int)number(argv[4])));
  }
  for (;;) {
    int client = accept(listener, NULL, NULL);
    if (client >= 0) {
      spawn(serve_client, client);
    }
  }
}
