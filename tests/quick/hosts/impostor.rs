//! A host whose every message the test writes.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use tmt::json::Object;
use tmt::object;

use crate::support::{Dig, Json, World, eventually, json};

pub struct Impostor {
    says: File,
    heard: PathBuf,
    calls: Cell<i64>,
}

impl Impostor {
    pub fn new(near: &World, name: &str) -> Impostor {
        let (fifo, heard) = (near.root.join(name), near.root.join(format!("{name}.heard")));
        tmt::sys::files::create_fifo(&fifo).unwrap();
        let body = format!(
            r#"echo '{{"jsonrpc":"2.0","method":"tmt/greeting","params":{{"protocol":1}}}}'
            exec 3<&0; cat <&3 >>{} & exec cat {}"#,
            heard.display(),
            fifo.display()
        );
        near.add_host(name, &[near.script(&format!("to-{name}"), &body).to_str().unwrap()]);
        let says = File::options().read(true).write(true).open(fifo).unwrap();
        Impostor { says, heard, calls: Cell::new(0) }
    }

    pub fn messages(&self) -> Vec<Json> {
        let text = fs::read_to_string(&self.heard).unwrap_or_default();
        text.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(json).collect()
    }

    /// Waits for the message of this method that has this index.
    pub fn hear(&self, method: &str, index: usize) -> Json {
        let is_meant = |message: &Json| message.get("method") == Some(&method.into());
        let find = || self.messages().into_iter().filter(is_meant).nth(index);
        eventually(&format!("{method} {index} comes"), find)
    }

    pub fn say(&self, message: Object) {
        writeln!(&self.says, "{}", Json::from(message.with("jsonrpc", "2.0")).compact()).unwrap();
    }

    /// Waits for the next request, takes it, and gives its id.
    pub fn take(&self, index: usize) -> String {
        let ask = self.hear("ask", index);
        let id = ask.text("params.id");
        self.call("state", object! { "id": id, "state": "working", "delivery": "sent" });
        id.into()
    }

    /// Gives the error's code, or `ok`.
    pub fn call(&self, method: &str, params: Object) -> String {
        self.calls.set(self.calls.get() + 1);
        let id = Json::from(self.calls.get());
        self.say(object! { "id": id.clone(), "method": method, "params": params });
        let is_answer =
            |message: &Json| message.get("method").is_none() && message.get("id") == Some(&id);
        let answer = eventually("it is answered", || self.messages().into_iter().find(is_answer));
        answer.find("error.data.code").and_then(Json::as_str).unwrap_or("ok").into()
    }
}
