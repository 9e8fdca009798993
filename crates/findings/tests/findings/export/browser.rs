//! Headless Chromium, driven over the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use std::{env, fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: [&str; 8] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const PATIENCE: Duration = Duration::from_mins(3);

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    /// Everything that Chromium has told us unasked.
    events: Vec<Value>,
    folder: TempDir,
}

fn chromium() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let names = ["chromium", "chromium-browser", "google-chrome"];
    env::split_paths(&path).flat_map(|folder| names.map(|name| folder.join(name))).find(|file| file.is_file())
}

impl Browser {
    pub fn start() -> Option<Self> {
        let Some(chromium) = chromium() else {
            super::skip("the HTML report's tests need chromium on the PATH");
            return None;
        };
        let folder = TempDir::new().expect("a scratch folder");
        // Chromium expects the pipes as descriptors 3 and 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .arg(chromium)
            .args(FLAGS)
            .args(["--host-resolver-rules=MAP * ~NOTFOUND"])
            .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", folder.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("a shell");
        let messages = listen(process.stdout.take().expect("a pipe"));
        let mut browser = Self { process, messages, session: None, events: Vec::new(), folder };
        let target = browser.call("Target.createTarget", &json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", &attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), &json!({}));
        }
        let screen = json!({"width": 1280, "height": 1000, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", &screen);
        Some(browser)
    }

    pub fn open(&mut self, html: &str) {
        let file = self.folder.path().join("report.html");
        fs::write(&file, html).expect("room for the report");
        self.events.clear();
        self.call("Page.navigate", &json!({"url": format!("file://{}", file.display())}));
        while self.events("Page.loadEventFired").is_empty() {
            let event = self.next_message();
            self.events.push(event);
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer =
            self.call("Runtime.evaluate", &json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that `selector` finds.
    pub fn texts(&mut self, selector: &str) -> Value {
        self.evaluate(&format!("[...document.querySelectorAll({selector:?})].map(node => node.textContent)"))
    }

    pub fn click(&mut self, selector: &str) {
        self.evaluate(&format!("document.querySelector({selector:?}).click()"));
    }

    pub fn select(&mut self, id: &str, value: &str) {
        self.evaluate(&format!("{{ const menu = document.getElementById({id:?}); menu.value = {value:?}; menu.dispatchEvent(new Event('change')) }}"));
    }

    pub fn search(&mut self, text: &str) {
        self.evaluate("{ const box = document.getElementById('search'); box.focus(); box.select() }");
        self.call("Input.insertText", &json!({"text": text}));
    }

    /// Saves a picture if `SCANMILL_SCREENSHOTS` names a folder.
    pub fn screenshot(&mut self, name: &str) {
        let Some(folder) = env::var_os("SCANMILL_SCREENSHOTS") else { return };
        let picture = self.call("Page.captureScreenshot", &json!({}));
        let png = BASE64_STANDARD.decode(picture["data"].as_str().expect("a picture")).expect("Base64");
        fs::write(PathBuf::from(folder).join(format!("{name}.png")), png).expect("room for the picture");
    }

    /// No script error, no breach of the content security policy, and no request but the one for the file.
    pub fn assert_quiet(&mut self) {
        self.evaluate("0");
        let complaints = [self.events("Runtime.exceptionThrown"), self.events("Log.entryAdded")].concat();
        assert!(complaints.is_empty(), "{complaints:?}");
        assert_eq!(self.events("Network.requestWillBeSent").len(), 1);
    }

    fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["method"] == method).collect()
    }

    pub fn call(&mut self, method: &str, parameters: &Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().expect("a pipe");
        pipe.write_all(format!("{request}\0").as_bytes()).expect("Chromium is running");
        loop {
            let mut message = self.next_message();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn next_message(&self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("a message from Chromium")
    }
}

fn listen(pipe: ChildStdout) -> Receiver<Value> {
    let (sender, receiver) = channel();
    let messages = BufReader::new(pipe).split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
    thread::spawn(move || messages.for_each(|message| drop(sender.send(message))));
    receiver
}

impl Drop for Browser {
    /// Chromium shuts down when its pipe closes, and closes the other one last.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
