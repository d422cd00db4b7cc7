"""One node of a Ray cluster on loopback, until standard input ends: `python ray_node.py FOLDER [HEAD]`.

`ray start --head` will not do. Even with no dashboard and no usage statistics it starts an API server, which
asks three cloud metadata addresses where it is, and reports to Ray's makers that statistics are off.
"""

import os
import sys

# With this off, Ray binds to loopback and does not look for its own address by way of a public DNS server.
SWITCHES = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def main(folder: str, head: str | None = None) -> None:
    os.environ.update(SWITCHES)
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class QuietNode(Node):
        def start_api_server(self, **_: object) -> None:
            self._webui_url = ""

    assert hasattr(Node, "start_api_server"), "this Ray starts its API server in another way"
    parameters = RayParams(
        node_ip_address="127.0.0.1",
        gcs_address=head,
        temp_dir=folder,
        num_cpus=1,
        num_gpus=0,
        # Where it finds a TPU, Ray asks the cloud's metadata server about it.
        resources={"TPU": 0},
        object_store_memory=100 << 20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
    )
    node = QuietNode(parameters, head=head is None)
    print(node.gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
