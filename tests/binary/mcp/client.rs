//! A client that writes lines to a real server, and reads its replies.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use drover_tests::Sandbox;
use serde_json::{Value, json};

pub struct Client {
    pub server: Child,
    stdin: ChildStdin,
    lines: Receiver<String>,
}

impl Client {
    /// A server that has not been greeted yet.
    pub fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["mcp"], arguments].concat());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        Self { server, stdin, lines }
    }

    pub fn connect(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let mut client = Self::start(sandbox, arguments);
        client.greet();
        client
    }

    pub fn enrolled(sandbox: &Sandbox, name: &str) -> Self {
        sandbox.ok(&["agent", "enroll", name]);
        Self::connect(sandbox, &["--as", name])
    }

    pub fn greet(&mut self) -> Value {
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        let reply = self.request("initialize", hello);
        self.write(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        assert_eq!(reply["result"]["protocolVersion"], "2025-06-18", "{reply}");
        reply["result"].clone()
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stdin.write_all(bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        let line = self.lines.recv_timeout(Duration::from_secs(60)).expect("the server replies");
        let reply: Value = serde_json::from_str(&line).expect("stdout carries only the protocol");
        assert_eq!(reply["jsonrpc"], "2.0");
        reply
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.write(
            format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
                .as_bytes(),
        );
        let reply = self.read();
        assert_eq!(reply["id"], 1, "{reply}");
        reply
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: &Value, fails: bool) -> Value {
        let reply =
            self.request("tools/call", json!({ "name": format!("kanban_{tool}"), "arguments": arguments }));
        assert_eq!(reply["result"]["isError"], fails, "{tool}: {reply}");
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= 48 * 1024, "{tool} gave {} bytes", text.len());
        serde_json::from_str(text).unwrap()
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, &arguments, false)
    }

    /// Calls a tool that must refuse with `code`, and returns all that it said.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, code: &str) -> String {
        let said = self.call(tool, &arguments, true);
        assert_eq!(said["error"]["code"], code, "{tool}: {said}");
        said.to_string()
    }

    /// Ends stdin, and returns the exit code with the replies that were still to come.
    pub fn hang_up(mut self) -> (Option<i32>, Vec<Value>) {
        drop(self.stdin);
        let replies = std::iter::from_fn(|| self.lines.recv_timeout(Duration::from_secs(60)).ok());
        let replies = replies.map(|line| serde_json::from_str(&line).unwrap()).collect();
        (self.server.wait().unwrap().code(), replies)
    }
}
