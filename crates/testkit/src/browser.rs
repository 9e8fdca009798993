//! Headless Chromium, driven over the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{PATIENCE, eventually, skip};

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
/// More than any screen has links and fields.
const MAX_TABS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub enum Screen {
    Desk,
    Phone,
}

/// Its methods panic if the page does not do as they expect.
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
            skip("the front end's tests need chromium on the PATH").expect("CI has a browser");
            return None;
        };
        let folder = TempDir::new().expect("a scratch folder");
        // Chromium expects the pipes as descriptors 3 and 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .arg(chromium)
            .args(FLAGS)
            .args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"])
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
        browser.call("Emulation.setFocusEmulationEnabled", &json!({"enabled": true}));
        browser.use_screen(Screen::Desk);
        Some(browser)
    }

    pub fn use_screen(&mut self, screen: Screen) {
        let (width, height) = match screen {
            Screen::Desk => (1280, 890),
            Screen::Phone => (390, 844),
        };
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", &metrics);
    }

    pub fn open(&mut self, html: &str) {
        let file = self.folder.path().join("report.html");
        fs::write(&file, html).expect("room for the report");
        self.visit(&format!("file://{}", file.display()));
    }

    /// Loads the page anew, even if it is the one that is shown.
    pub fn visit(&mut self, url: &str) {
        for url in ["about:blank", url] {
            self.events.clear();
            self.call("Page.navigate", &json!({"url": url}));
            while self.events("Page.loadEventFired").is_empty() {
                let event = self.next_message();
                self.events.push(event);
            }
        }
    }

    pub fn reload(&mut self) {
        let address = self.evaluate("location.href");
        self.visit(address.as_str().expect("an address"));
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self.call(
            "Runtime.evaluate",
            &json!({"expression": expression, "returnByValue": true, "awaitPromise": true}),
        );
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that `selector` finds.
    pub fn texts(&mut self, selector: &str) -> Value {
        self.evaluate(&format!("[...document.querySelectorAll({selector:?})].map(node => node.textContent)"))
    }

    /// Waits until each text holds its part, and there are no others.
    pub async fn shows(&mut self, selector: &str, parts: &[&str]) -> Result<()> {
        let browser = std::cell::RefCell::new(self);
        eventually(&format!("{selector} shows {parts:?}"), async || {
            let texts: Vec<String> = serde_json::from_value(browser.borrow_mut().texts(selector))?;
            let is_shown =
                texts.len() == parts.len() && texts.iter().zip(parts).all(|(text, part)| text.contains(part));
            ensure!(is_shown, "it shows {texts:?}, on a page with {}", browser.borrow_mut().texts("#root"));
            Ok(())
        })
        .await
    }

    pub fn click(&mut self, selector: &str) {
        self.act(&format!("document.querySelector({selector:?}).click()"));
    }

    pub fn select(&mut self, id: &str, value: &str) {
        self.act(&format!("const menu = document.getElementById({id:?}); menu.value = {value:?}; menu.dispatchEvent(new Event('change'))"));
    }

    pub fn back(&mut self) {
        self.evaluate(
            "new Promise(done => { addEventListener('hashchange', done); history.back() }).then(() => 0)",
        );
    }

    pub fn search(&mut self, text: &str) {
        self.act("const box = document.getElementById('search'); box.focus(); box.select()");
        self.type_text(text);
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", &json!({"text": text}));
        self.act("");
    }

    /// `Tab`, `Enter` or `Escape`.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (27, ""),
        };
        for phase in ["keyDown", "keyUp"] {
            let event = json!({"type": phase, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", &event);
        }
    }

    pub fn has_focus(&mut self, selector: &str) -> bool {
        self.evaluate(&format!("document.activeElement.matches({selector:?})")) == true
    }

    /// Gets to an element with the Tab key alone, and presses Enter on it.
    pub fn enter(&mut self, selector: &str) {
        let is_reached = (0..MAX_TABS).any(|_| {
            self.has_focus(selector) || {
                self.press("Tab");
                false
            }
        });
        assert!(is_reached, "the keyboard does not reach {selector}");
        self.press("Enter");
        self.act("");
    }

    /// Runs some statements, and waits until the page is drawn after them.
    fn act(&mut self, statements: &str) {
        self.evaluate(&format!(
            "{{ {statements} }} new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
        ));
    }

    /// Checks that nothing is cut off, on either screen. If `SCANMILL_SCREENSHOTS` names a folder, it also saves a
    /// picture of each, in light and in dark.
    pub fn look_at(&mut self, name: &str) {
        let cut_off = "[...document.querySelectorAll('body, dialog, #root *')].filter(it => it.checkVisibility() && \
            (it.getBoundingClientRect().right > innerWidth + 1 || (!it.matches('input, select') && it.clientWidth > 0 && \
            it.scrollWidth > it.clientWidth + 1))).map(it => it.outerHTML.slice(0, 200))";
        for screen in [Screen::Phone, Screen::Desk] {
            self.use_screen(screen);
            assert_eq!(self.evaluate(cut_off), json!([]), "in {name}, on a {screen:?}");
            let Some(folder) = env::var_os("SCANMILL_SCREENSHOTS") else { continue };
            for theme in ["dark", "light"] {
                let media = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
                self.call("Emulation.setEmulatedMedia", &media);
                let picture = self.call("Page.captureScreenshot", &json!({}));
                let png =
                    BASE64_STANDARD.decode(picture["data"].as_str().expect("a picture")).expect("Base64");
                let file = format!("{name}-{screen:?}-{theme}.png").to_lowercase();
                fs::write(PathBuf::from(&folder).join(file), png).expect("room for the picture");
            }
        }
    }

    /// No script error, no breach of the content security policy, and no request but to the page's own server.
    pub fn assert_quiet(&mut self) {
        let own = self
            .evaluate("location.protocol == 'file:' ? location.href.split('#')[0] : location.origin + '/'");
        let mut complaints = [self.events("Runtime.exceptionThrown"), self.events("Log.entryAdded")].concat();
        // An answer that is an error is logged too, and the page shows it.
        complaints.retain(|event| event["params"]["entry"]["source"] != "network");
        assert!(complaints.is_empty(), "{complaints:?}");
        for request in self.events("Network.requestWillBeSent") {
            let url = request["params"]["request"]["url"].as_str().unwrap_or_default();
            assert!(url.starts_with(own.as_str().expect("an address")) || url.starts_with("data:"), "{url}");
        }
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
