// Your own election. Copy this file, keep Ring.java beside it, and change the code below.
//
//     javac *.java
//     launcher run -n 5 --program "java Starter" --trace
//     launcher check --program "java Starter"
//
// Every node runs its own copy. Ring.java describes all that a node can know and do.
public class Starter {
    public static void main(String[] arguments) {
        // This much elects the right leader on a ring of one or two. `launcher check` shows what
        // goes wrong on a ring of three.
        Ring.send(Ring.Side.NEXT, "candidate", Ring.me);
        long neighbour = Ring.receive(Ring.Side.PREV).values()[0];
        System.out.println("the node before me is " + neighbour);

        Ring.decide(Ring.beats(neighbour, Ring.me) ? neighbour : Ring.me);
    }
}
