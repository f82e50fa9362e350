#!/bin/sh
# Keeps an IPv4 or IPv6 address on the leader: floating-address.sh hold|drop|check ADDRESS/PREFIX DEVICE
# Run `hold` as the node's command, `drop` as its --cleanup, and `check` as its --health.
set -eu

exit_with_usage() {
    echo "usage: $0 hold|drop|check ADDRESS/PREFIX DEVICE" >&2
    exit 2
}

exit_with_error() {
    echo "$1" >&2
    exit 1
}

check_link() {
    case $(ip -o link show dev "$device") in
    *,LOWER_UP*) ;;
    *) exit_with_error "$device is missing, is down or has no carrier" ;;
    esac
}

# The lifetime removes the address if node and watchdog die together, when no cleanup can run.
renew_ipv4() {
    ip address replace "$address" dev "$device" valid_lft 2 preferred_lft 2
}

# Duplicate address detection would delay the address by over a second. With `preferred_lft 0`, the
# host's own connections do not use it as their source, so they survive a move.
renew_ipv6() {
    ip address replace "$address" dev "$device" valid_lft 2 preferred_lft 0 nodad \
        ${other_addresses:+noprefixroute}
}

# A neighbour keeps the old link-layer address in its cache, unless it gets an announcement.
announce_ipv4() {
    arping -q -U -c 3 -I "$device" "$ip"
}

# Sends unsolicited neighbour advertisements (RFC 4861, 7.2.6). iproute2 and iputils cannot.
announce_ipv6() {
    python3 -I -S - "$ip" "$device" <<'PYTHON'
import socket, struct, sys, time

ip, device = sys.argv[1:]
ADVERTISEMENT, ROUTER, OVERRIDE, TARGET_LINK_ADDRESS = 136, 0x80, 0x20, 2
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
    link.bind((device, 0))
    link_address = link.getsockname()[4]
# Without the router flag, neighbours would remove this host from their default routers.
with open(f"/proc/sys/net/ipv6/conf/{device}/forwarding") as forwarding:
    flags = OVERRIDE | (ROUTER if int(forwarding.read()) else 0)
target = socket.inet_pton(socket.AF_INET6, ip)
packet = struct.pack("!B3xB3x16sBB6s", ADVERTISEMENT, flags, target, TARGET_LINK_ADDRESS, 1, link_address)
sender = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
index = socket.if_nametoindex(device)
sender.bind((ip, 0, 0, index))
for _ in range(3):
    sender.sendto(packet, ("ff02::1", 0, 0, index))
    time.sleep(1)
PYTHON
}

[ $# = 3 ] || exit_with_usage
address=$2
device=$3
ip=${address%/*}
case $ip in
*:*) family=ipv6 announcer=python3 ;;
*) family=ipv4 announcer=arping ;;
esac

case $1 in
hold)
    check_link
    # If another address provides the prefix route, that route must not get this one's lifetime.
    other_addresses=$(ip -o address show dev "$device" to "$address")
    "renew_$family"
    "announce_$family" &
    # Three failed runs of --health take over a second. An exit starts the failover at once.
    while sleep 0.2; do
        check_link
        "renew_$family"
    done
    ;;
drop)
    # This must succeed if the address is not there, as at start-up, or if the device is gone.
    ip address flush dev "$device" to "$ip" || {
        remaining_addresses=$(ip -o address show to "$ip")
        [ -z "$remaining_addresses" ]
    }
    ;;
check)
    command -v $announcer >/dev/null || exit_with_error "$announcer is not installed"
    check_link
    ;;
*) exit_with_usage ;;
esac
