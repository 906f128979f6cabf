"""As much of a Kubernetes API server as the tests need, over HTTPS on loopback.

The same tests run against a real kube-apiserver where one is installed, which keeps this honest.
"""

import contextlib
import json
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

_BUILT_IN = ("apiextensions.k8s.io", "rbac.authorization.k8s.io")


class _Objects:
    def __init__(self, group_of):
        self._group_of = group_of
        self._stored = {}

    def answer(self, method, target, token, body, accept):
        """The status and the body of the reply."""
        url = urlsplit(target)
        _, root, *steps = map(unquote, url.path.split("/"))
        group, version, plural, *rest = steps if root == "apis" else ["", *steps]
        namespace = None
        if plural == "namespaces" and len(rest) > 1:
            namespace, plural, *rest = rest
        verb = {"GET": "get" if rest else "list"}.get(method, method.lower())
        if (caller := self._group_of(token)) is None:
            return 401, {}
        if caller != "system:masters" and not self._allows(caller, verb, group, plural):
            return 403, {}
        if group and group not in _BUILT_IN and not self._serves(group, version, plural):
            return 404, {}
        if "as=Partial" in accept and ("MetadataList" in accept) != (verb == "list"):
            return 406, {}

        objects = self._stored.setdefault((group, plural), {})
        name = "/".join(filter(None, (namespace, rest[0] if rest else None)))
        if verb == "post":
            body["metadata"] |= {"uid": str(uuid.uuid4())} | ({"namespace": name} if name else {})
            objects["/".join(filter(None, (namespace, body["metadata"]["name"])))] = body
            return 201, body
        if verb == "list":
            return 200, _page(objects, dict(parse_qsl(url.query)))
        if name not in objects:
            return 404, {}
        objects[name] |= body or {}
        return 200, objects.pop(name) if verb == "delete" else objects[name]

    def _all(self, group, plural):
        return self._stored.get((group, plural), {})

    def _serves(self, group, version, plural):
        definition = self._all(_BUILT_IN[0], "customresourcedefinitions").get(f"{plural}.{group}")
        return definition and version in [v["name"] for v in definition["spec"]["versions"]]

    def _allows(self, caller, verb, group, plural):
        roles = self._all(_BUILT_IN[1], "clusterroles")
        return any(
            verb in rule["verbs"] and group in rule["apiGroups"] and plural in rule["resources"]
            for binding in self._all(_BUILT_IN[1], "clusterrolebindings").values()
            if caller in [subject["name"] for subject in binding["subjects"]]
            for rule in roles[binding["roleRef"]["name"]]["rules"]
        )


def _page(objects, query):
    label, _, value = query.get("labelSelector", "").partition("=")
    items = [
        item
        for item in objects.values()
        if not label or item["metadata"].get("labels", {}).get(label) == value
    ]
    start = int(query.get("continue", 0))
    end = start + int(query.get("limit", len(items)))
    return {
        "items": items[start:end] or None,
        "metadata": {"continue": str(end) * (end < len(items))},
    }


@contextlib.contextmanager
def serving(folder, group_of):
    """Yields the endpoint. `group_of(token)` gives the caller's group, or None to refuse it."""
    objects = _Objects(group_of)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            status, body = objects.answer(
                self.command,
                self.path,
                token,
                json.loads(sent or "0"),
                self.headers.get("Accept", ""),
            )
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PATCH = do_DELETE = answer

        def log_message(self, *arguments):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
