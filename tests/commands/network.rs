//! The tools that entry scripts and health checks look at the network with.

use serde_json::json;

use crate::test_dir::TestDir;

#[test]
#[ignore = "needs iproute2, net-tools and ping"]
fn tools_see_sockets_routes_and_peers() {
    let script = "busybox nc -l -p 7000 -e sleep 9 >/dev/null & sleep 1; \
        ss -Hltnp 'sport = :7000' | grep -o 'LISTEN\\|\"busybox\"'; \
        netstat -ltnp | grep -o '7000.*/busybox' | wc -l; \
        ip route get $(getent hosts b | cut -d' ' -f1) | grep -o \"dev eth0 src $(hostname -i)\" | wc -l; \
        ip -o link show eth0 | grep -o \"link/ether $(cat /sys/class/net/eth0/address)\" | wc -l; \
        ping -c 2 b | grep -o '2 received'; \
        busybox ping -c 1 b | grep -o '1 packets received'; \
        ip neigh | grep -c REACHABLE; \
        sleep 4; ping -c 1 -W 1 b | grep -o '0 received'";
    let cut = "x-elsewhen: {schedule: [{fault: partition, groups: [[a], [b]], at: 5s, for: 5s}]}";
    let checked = format!("({script}) | tr '\\n' ,; echo; sleep infinity");
    let dir = TestDir::with_services(&[("a", &checked, ""), ("b", "sleep infinity", "")], cut);
    dir.run("run . --duration 15s --summary s.json")
        .exits(0)
        .prints("LISTEN,\"busybox\",1,1,1,2 received,1 packets received,1,0 received,");
    assert_eq!(dir.json("s.json")["unsupported"], json!([]));
}
