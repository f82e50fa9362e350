/* Blocking send and receive for an election algorithm. Keep this file beside your own.
 *
 * Call ring_start() first. After that, printf() goes to the node's log. Identities must be numbers.
 */
#ifndef RING_H
#define RING_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum { PREV, NEXT } Side;

/* A word such as "probe", and four numbers. Those that you leave out are 0. */
typedef struct {
    char kind[32];
    long long values[4];
    Side from; /* The side on which it arrived. */
} Message;

/* What a node is told at its start. */
typedef struct {
    long long me;   /* Its identity. It is 0 on an anonymous ring. */
    bool elect_max; /* Whether the largest identity must win. */
    bool initiator; /* Whether it is a candidate. Only --initiators makes it false. */
    bool woken;     /* Whether a message woke it, under --wake. That one is still to be received. */
    int n;          /* The number of nodes, under --known-size. Otherwise 0. */
    unsigned seed;  /* Its own seed for srand(), under --anonymous. Otherwise 0. */
} Node;

/* The protocol keeps the real stdout to itself, under this descriptor. */
enum { RING_OUTPUT = 9, RING_LINE = 512 };

static inline void ring_read(char line[RING_LINE]) {
    /* At the end of the input everyone has decided, so a relay loop may end here. */
    if (!fgets(line, RING_LINE, stdin)) exit(0);
}

static inline long long ring_number(const char *line, const char *key) {
    const char *found = strstr(line, key);
    return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

static inline Node ring_start(void) {
    char line[RING_LINE];
    dup2(STDOUT_FILENO, RING_OUTPUT);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IOLBF, 0);
    ring_read(line);
    if (strstr(line, "\"id\":\"")) {
        fputs("ring.h needs identities that are numbers\n", stderr);
        exit(1);
    }
    return (Node){
        .me = ring_number(line, "\"id\":"),
        .elect_max = strstr(line, "\"elect\":\"max\"") != NULL,
        .initiator = strstr(line, "\"initiator\":false") == NULL,
        .woken = strstr(line, "\"woken\":true") != NULL,
        .n = (int)ring_number(line, "\"n\":"),
        .seed = (unsigned)ring_number(line, "\"seed\":"),
    };
}

static inline void ring_send(Side to, Message message) {
    const long long *values = message.values;
    dprintf(RING_OUTPUT, "{\"type\":\"send\",\"to\":\"%s\",\"body\":[\"%.31s\",%lld,%lld,%lld,%lld]}\n",
            to == PREV ? "prev" : "next", message.kind, values[0], values[1], values[2], values[3]);
}

/* C has no JSON library of its own. This reads only what ring_send() writes. */
static inline Message ring_wait(const char *fields) {
    char line[RING_LINE];
    dprintf(RING_OUTPUT, "{\"type\":\"wait\"%s}\n", fields);
    ring_read(line);
    Message message = {.from = strstr(line, "\"from\":\"prev\"") ? PREV : NEXT};
    long long *values = message.values;
    const char *body = strchr(line, '[');
    sscanf(body, "[\"%31[^\"]", message.kind);
    sscanf(strrchr(body, '"'), "\",%lld,%lld,%lld,%lld", values, values + 1, values + 2, values + 3);
    return message;
}

/* Waits for a message from this side. The other side's stay queued. */
static inline Message ring_receive(Side from) {
    return ring_wait(from == PREV ? ",\"from\":\"prev\"" : ",\"from\":\"next\"");
}

/* Waits for a message from either side. */
static inline Message ring_receive_any(void) { return ring_wait(""); }

/* Names the leader. A decision is final, but the node may go on relaying messages. */
static inline void ring_decide(long long leader) {
    dprintf(RING_OUTPUT, "{\"type\":\"decide\",\"leader\":%lld}\n", leader);
}

/* Says whether this node is elected, without naming the leader. */
static inline void ring_decide_elected(bool elected) {
    dprintf(RING_OUTPUT, "{\"type\":\"decide\",\"elected\":%s}\n", elected ? "true" : "false");
}

/* Tells the trace that this node begins a phase. Phases are numbered from 1. */
static inline void ring_show_phase(int phase) {
    dprintf(RING_OUTPUT, "{\"type\":\"show\",\"state\":{\"phase\":%d}}\n", phase);
}

/* Whether identity a is better than b: smaller, or larger under --elect max. */
static inline bool ring_beats(Node node, long long a, long long b) {
    return node.elect_max ? a > b : a < b;
}

/* The side on which to pass on a message that came from this side. */
static inline Side ring_opposite(Side side) { return side == PREV ? NEXT : PREV; }

#endif
