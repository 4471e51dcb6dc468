"""A stand-in for the Hub on the loopback interface, which the real client talks to."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_stand_in_token"
SHA = "0" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.role = "write"
        self.scopes = {}  # for a fine-grained token: an owner or repository -> its permissions
        self.read_only = set()  # repositories that the token may see and not change
        self.files = {}  # repository -> {path: content}
        self.limited = {}  # part of a path -> how many more times to answer 429
        self.limit_headers = {}
        self.cards = {}  # repository -> its README.md
        self.failures = {}  # part of a path -> the status to answer with
        self.private = {}  # repository -> whether it was created private
        self.commits = []  # each (repository, {path: content})
        self.blobs = {}
        self.received = b""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received += body
        status, content = self.route(self.server, self.path, body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        etag = f'"{hashlib.sha1(content).hexdigest()}"'
        headers = {"Content-Length": len(content), "ETag": etag, "X-Repo-Commit": SHA}
        if status == 429:
            headers |= self.server.limit_headers
        if status == 404 and "/resolve/" in self.path:
            headers["X-Error-Code"] = "EntryNotFound"
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def route(self, hub, path, body):
        for part, status in hub.failures.items():
            if part in path:
                return status, {"error": "refused"}
        for part, times in hub.limited.items():
            if part in path and times:
                hub.limited[part] -= 1
                return 429, {"error": "slow down"}
        if (file := re.fullmatch(r"/(.+)/resolve/\w+/(.+)", path)) and file[1] in hub.files:
            return (200, hub.files[file[1]][file[2]]) if file[2] in hub.files[file[1]] else (404, {})
        if card := re.fullmatch(r"/(.+)/resolve/\w+/README.md", path):
            return (200, hub.cards[card[1]]) if card[1] in hub.cards else (404, {})
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = body
            return 200, {}
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"error": "Invalid credentials"}
        if path == "/api/whoami-v2":
            return self.whoami(hub)
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            return self.create(hub, json.loads(body))
        if "/preupload/" in path:
            names = [file["path"] for file in json.loads(body)["files"]]
            modes = {name: "lfs" if name.endswith(".safetensors") else "regular" for name in names}
            return 200, {
                "files": [{"path": n, "uploadMode": m, "shouldIgnore": False} for n, m in modes.items()]
            }
        if path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            actions = [{"actions": {"upload": {"href": f"{hub.url}/blobs/{o['oid']}"}}} | o for o in objects]
            return 200, {"objects": actions}
        if commit := re.fullmatch(r"/api/models/(.+)/commit/main", path):
            return self.commit(hub, commit[1], [json.loads(line) for line in body.splitlines()])
        if (about := re.fullmatch(r"/api/models/([^/]+/[^/?]+)(.*)", path)) and about[1] in hub.private:
            return self.describe(hub, *about.groups())
        return 404, {}

    def whoami(self, hub):
        access = {"role": hub.role}
        if hub.role == "fineGrained":
            scoped = [
                {"entity": {"name": name}, "permissions": rights} for name, rights in hub.scopes.items()
            ]
            access["fineGrained"] = {"global": [], "scoped": scoped}
        teams = [{"name": "team", "roleInOrg": "write"}, {"name": "club", "roleInOrg": "read"}]
        return 200, {"name": "me", "orgs": teams, "auth": {"accessToken": access}}

    def describe(self, hub, repo, what):
        names = list(hub.files.get(repo, ()))
        if what == "/auth-check/write":
            return (403, {"error": "not yours"}) if repo in hub.read_only else (200, {})
        if what.startswith("/tree/"):
            return (404, {}) if "additional_chat_templates" in what else (200, [])
        siblings = [{"rfilename": name} for name in names]
        return 200, {"id": repo, "private": hub.private[repo], "sha": SHA, "siblings": siblings}

    def create(self, hub, request):
        repo = f"{request.get('organization') or 'me'}/{request['name']}"
        status = 409 if repo in hub.private else 200
        hub.private.setdefault(repo, request.get("private") or request.get("visibility") == "private")
        return status, {"url": f"{hub.url}/{repo}"}

    def commit(self, hub, repo, lines):
        files, held = {}, hub.files.setdefault(repo, {})
        for line in lines:
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                files[line["value"]["path"]] = hub.blobs[line["value"]["oid"]]
            elif line["key"] == "deletedFile":
                del held[line["value"]["path"]]
        held |= files
        hub.commits.append((repo, files))
        return 200, {"commitUrl": f"{hub.url}/{repo}/commit/{SHA}", "commitOid": SHA}
