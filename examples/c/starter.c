/* Your own election. Copy this file, keep ring.h beside it, and change the code below.
 *
 *     gcc -Wall -o starter starter.c
 *     launcher run -n 5 --program ./starter --trace
 *     launcher check --program ./starter
 *
 * Every node runs its own copy. ring.h describes all that a node can know and do.
 */
#include "ring.h"

int main(void) {
    Node node = ring_start();

    /* This much elects the right leader on a ring of one or two. `launcher check` shows what goes
     * wrong on a ring of three. */
    ring_send(NEXT, (Message){.kind = "candidate", .values = {node.me}});
    long long neighbour = ring_receive(PREV).values[0];
    printf("the node before me is %lld\n", neighbour);

    ring_decide(ring_beats(node, neighbour, node.me) ? neighbour : node.me);
    return 0;
}
