//! `tmt mcp`, with the test as its client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use tmt::json::Object;
use tmt::object;

use super::{Dig, Json, PATIENCE};

/// Killed when it is dropped.
pub struct ToolServer {
    pub child: Child,
    /// What it lists.
    pub tools: Json,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    last_id: i64,
}

impl ToolServer {
    /// Starts it, and goes through the handshake as the client with this name.
    pub fn start(command: Command, client: &str) -> ToolServer {
        let mut server = ToolServer::unlisted(command, client);
        server.request("tools/list", Object::new());
        server.tools = server.next().dig("result").clone();
        server
    }

    /// As a client does that knows the tools from an earlier server.
    pub fn unlisted(mut command: Command, client: &str) -> ToolServer {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout) = (child.stdin.take(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, lines) = channel();
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        let mut server = ToolServer { child, tools: Json::Null, stdin, lines, last_id: 0 };
        let info = object! { "name": client, "version": "1" };
        server
            .request("initialize", object! { "protocolVersion": "2025-06-18", "clientInfo": info });
        assert_eq!(server.next().text("result.protocolVersion"), "2025-06-18");
        server.write(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        server
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Gives its id.
    pub fn request(&mut self, method: &str, params: Object) -> i64 {
        self.last_id += 1;
        self.send(object! { "id": self.last_id, "method": method, "params": params });
        self.last_id
    }

    fn send(&mut self, message: Object) {
        self.write((Json::from(message.with("jsonrpc", "2.0")).compact() + "\n").as_bytes());
    }

    #[track_caller]
    pub fn next(&self) -> Json {
        super::json(&self.lines.recv_timeout(PATIENCE).expect("a line from the server"))
    }

    /// Begins a call, and gives its id.
    pub fn begin(&mut self, tool: &str, arguments: Object) -> i64 {
        self.request("tools/call", object! { "name": tool, "arguments": arguments })
    }

    /// The text of the next result, which must be this call's.
    #[track_caller]
    pub fn result(&self, id: i64) -> String {
        let response = self.next();
        assert_eq!(response.int("id"), id, "{}", response.compact());
        response.text("result.content.0.text").into()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Object) -> String {
        let id = self.begin(tool, arguments);
        self.result(id)
    }

    pub fn cancel(&mut self, id: i64) {
        let params = object! { "requestId": id };
        self.send(object! { "method": "notifications/cancelled", "params": params });
        self.until_read();
    }

    /// Returns once it has handled all that was sent. No result may be on its way.
    #[track_caller]
    pub fn until_read(&mut self) {
        let id = self.request("ping", Object::new());
        assert_eq!(self.next().int("id"), id);
    }

    /// Closes its stdin, at which it must end well.
    pub fn close(mut self) {
        self.stdin = None;
        assert!(super::eventually("the server ends", || self.child.try_wait().unwrap()).success());
    }
}

impl Drop for ToolServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
