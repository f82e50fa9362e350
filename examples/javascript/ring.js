// Blocking send and receive for an election algorithm. Keep this file beside your own.
//
// console.log() is safe to use: it goes to the node's log. Identities above 2^53 are rounded.
"use strict";

const fs = require("fs");

const [PREV, NEXT] = ["prev", "next"];
let unread = Buffer.alloc(0);

function write(line) {
  fs.writeSync(1, JSON.stringify(line) + "\n");
}

function read() {
  while (!unread.includes("\n")) {
    const chunk = Buffer.alloc(4096);
    const length = fs.readSync(0, chunk);
    // Everyone has decided and nothing is in flight, so a relay loop may end here.
    if (length === 0) process.exit(0);
    unread = Buffer.concat([unread, chunk.subarray(0, length)]);
  }
  const end = unread.indexOf("\n");
  const line = unread.subarray(0, end).toString();
  unread = unread.subarray(end + 1);
  return JSON.parse(line);
}

function wait(from) {
  write({ type: "wait", from });
  return read();
}

console.log = console.info = console.debug = console.error;
const start = read();

module.exports = {
  PREV,
  NEXT,
  /** This node's identity. It is null on an anonymous ring. */
  me: start.id,
  /** Whether this node is a candidate. Only --initiators makes it false. */
  initiator: start.initiator ?? true,
  /** Whether a message woke this node, under --wake. That message is still to be received. */
  woken: start.woken ?? false,
  /** The number of nodes, under --known-size. */
  n: start.n,
  /** This node's own seed for random numbers, under --anonymous. */
  seed: start.seed,
  /** Sends to PREV or NEXT. The body is anything that JSON holds. */
  send: (to, body) => write({ type: "send", to, body }),
  /** Waits for a message from this side, and returns it. The other side's stay queued. */
  receive: (from) => wait(from).body,
  /** Waits for a message from either side, and returns { from, body }. */
  receiveAny: () => wait(undefined),
  /** Names the leader. A decision is final, but the node may go on relaying messages. */
  decide: (leader) => write({ type: "decide", leader }),
  /** Says whether this node is elected, without naming the leader. */
  decideElected: (elected) => write({ type: "decide", elected }),
  /** Tells the trace that this node begins a phase. Phases are numbered from 1. */
  showPhase: (phase) => write({ type: "show", state: { phase } }),
  /** Whether identity a is better than b: smaller, or larger under --elect max. */
  beats: (a, b) => (start.elect === "min" ? a < b : a > b),
  /** The side on which to pass on a message that came from this side. */
  opposite: (side) => (side === PREV ? NEXT : PREV),
};
