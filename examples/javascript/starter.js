// Your own election. Copy this file, keep ring.js beside it, and change the code below.
//
//     launcher run -n 5 --program "node starter.js" --trace
//     launcher check --program "node starter.js"
//
// Every node runs its own copy. The end of ring.js describes all that a node can know and do.
const { NEXT, PREV, beats, decide, me, receive, send } = require("./ring.js");

// This much elects the right leader on a ring of one or two. `launcher check` shows what goes
// wrong on a ring of three.
send(NEXT, me);
const neighbour = receive(PREV);
console.log("the node before me is", neighbour);

decide(beats(neighbour, me) ? neighbour : me);
