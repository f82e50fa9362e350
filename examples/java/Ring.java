import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.util.Arrays;

/**
 * Blocking send and receive for an election algorithm. Keep this file beside your own.
 *
 * <p>Once Ring is in use, System.out goes to the node's log. Identities must be numbers.
 */
public final class Ring {
    public enum Side {
        PREV, NEXT;

        /** The side on which to pass on a message that came from this side. */
        public Side opposite() {
            return this == PREV ? NEXT : PREV;
        }
    }

    /** A message that has arrived: a word, and some numbers. */
    public record Message(Side from, String kind, long[] values) {
        @Override
        public String toString() {
            return kind + " " + Arrays.toString(values) + " from " + from;
        }
    }

    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));
    private static final PrintStream OUTPUT = System.out;
    private static final String START = read();

    /** This node's identity. It is 0 on an anonymous ring. */
    public static final long me = number("id");
    /** Whether this node is a candidate. Only --initiators makes it false. */
    public static final boolean initiator = !field(START, "initiator").equals("false");
    /** Whether a message woke this node, under --wake. That message is still to be received. */
    public static final boolean woken = field(START, "woken").equals("true");
    /** The number of nodes, under --known-size. Otherwise 0. */
    public static final int n = (int) number("n");
    /** This node's own seed for java.util.Random, under --anonymous. Otherwise 0. */
    public static final long seed = number("seed");

    static {
        System.setOut(System.err);
    }

    private Ring() {}

    /** Sends a word, such as "probe", and any numbers. */
    public static void send(Side to, String kind, long... values) {
        for (char letter : kind.toCharArray()) {
            if (!Character.isLetterOrDigit(letter) && letter != '-' && letter != '_') {
                throw new IllegalArgumentException("a kind is one word, not: " + kind);
            }
        }
        StringBuilder body = new StringBuilder("[\"" + kind + "\"");
        for (long value : values) {
            body.append(',').append(value);
        }
        write("send", ",\"to\":" + json(to) + ",\"body\":" + body + "]");
    }

    /** Waits for a message from this side. The other side's stay queued. */
    public static Message receive(Side from) {
        write("wait", ",\"from\":" + json(from));
        return parse(read());
    }

    /** Waits for a message from either side. */
    public static Message receiveAny() {
        write("wait", "");
        return parse(read());
    }

    /** Names the leader. A decision is final, but the node may go on relaying messages. */
    public static void decide(long leader) {
        write("decide", ",\"leader\":" + leader);
    }

    /** Says whether this node is elected, without naming the leader. */
    public static void decide(boolean elected) {
        write("decide", ",\"elected\":" + elected);
    }

    /** Tells the trace that this node begins a phase. Phases are numbered from 1. */
    public static void showPhase(int phase) {
        write("show", ",\"state\":{\"phase\":" + phase + "}");
    }

    /** Whether identity a is better than b: smaller, or larger under --elect max. */
    public static boolean beats(long a, long b) {
        return field(START, "elect").equals("\"min\"") ? a < b : a > b;
    }

    private static String json(Side side) {
        return side == Side.PREV ? "\"prev\"" : "\"next\"";
    }

    private static void write(String type, String fields) {
        OUTPUT.println("{\"type\":\"" + type + "\"" + fields + "}");
        OUTPUT.flush();
    }

    private static String read() {
        try {
            String line = INPUT.readLine();
            if (line == null) {
                // Everyone has decided and nothing is in flight, so a relay loop may end here.
                System.exit(0);
            }
            return line;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    // Java has no JSON library of its own. These read only what the ring and send() write.
    private static Message parse(String line) {
        String[] parts = line.substring(line.indexOf('[') + 1, line.lastIndexOf(']')).split(",");
        long[] values = new long[parts.length - 1];
        for (int index = 0; index < values.length; index++) {
            values[index] = Long.parseLong(parts[index + 1]);
        }
        Side from = field(line, "from").equals(json(Side.PREV)) ? Side.PREV : Side.NEXT;
        return new Message(from, parts[0].replace("\"", ""), values);
    }

    private static String field(String line, String name) {
        for (String pair : line.substring(1, line.length() - 1).split(",")) {
            if (pair.startsWith("\"" + name + "\":")) {
                return pair.substring(name.length() + 3);
            }
        }
        return "null";
    }

    private static long number(String name) {
        String value = field(START, name);
        return value.equals("null") ? 0 : Long.parseLong(value);
    }
}
