//! An HTTP and an SMTP server that record what they get and answer from a script.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

type Log<T> = Arc<Mutex<Vec<T>>>;

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let address = listener.local_addr().expect("a bound address").to_string();
    (listener, address)
}

#[derive(Clone)]
pub struct Post {
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct Http {
    /// Its path stands for the secret in a webhook URL.
    pub url: String,
    posts: Log<Post>,
}

impl Http {
    /// Gives `answers` in turn, and then keeps to the last. Each redirects to itself and asks for a long pause.
    pub async fn answering(answers: &'static [(u16, &'static str)]) -> Self {
        let (listener, address) = listen().await;
        let posts = Log::default();
        let log = Arc::clone(&posts);
        let handler = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.expect("a whole body");
            let mut log = log.lock().expect("an unpoisoned log");
            let (status, text) = answers[log.len().min(answers.len() - 1)];
            // A bulk request has one on each line.
            let last_value = serde_json::Deserializer::from_slice(&body).into_iter().last();
            log.push(Post { headers: head.headers, body: last_value.expect("a body").expect("JSON") });
            let headers = [("location", "/moved"), ("retry-after", "86400")];
            (StatusCode::from_u16(status).expect("a status"), headers, text)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { url: format!("http://{address}/s3cret"), posts }
    }

    pub async fn accepting() -> Self {
        Self::answering(&[(200, r#"{"ok":true}"#)]).await
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().expect("an unpoisoned log").clone()
    }

    pub fn only_post(&self) -> Post {
        let mut posts = self.posts();
        assert_eq!(posts.len(), 1);
        posts.remove(0)
    }
}

/// The address of a server that hangs up on everyone.
pub async fn hanging_up() -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    address
}

pub struct Smtp {
    pub address: String,
    lines: Log<String>,
}

impl Smtp {
    /// Accepts everything, except that each of `refusals` answers its command once.
    pub async fn refusing(refusals: &[(&'static str, &'static str)]) -> Self {
        let (listener, address) = listen().await;
        let lines = Log::default();
        let log = Arc::clone(&lines);
        let mut refusals = VecDeque::from(refusals.to_vec());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (input, mut output) = stream.into_split();
                let mut input = BufReader::new(input).lines();
                let mut in_data = false;
                let _ = output.write_all(b"220 mail.test\r\n").await;
                while let Ok(Some(line)) = input.next_line().await {
                    log.lock().expect("an unpoisoned log").push(line.clone());
                    let refusal = refusals.pop_front_if(|(command, _)| line.starts_with(*command));
                    let answer = match line.split(' ').next() {
                        _ if in_data && line != "." => continue,
                        Some("EHLO") => "250-mail.test\r\n250 AUTH PLAIN",
                        Some("AUTH") => "235 welcome",
                        Some("DATA") => "354 go on",
                        _ => "250 ok",
                    };
                    in_data = line == "DATA";
                    let answer = refusal.map_or(answer, |(_, answer)| answer);
                    let _ = output.write_all(format!("{answer}\r\n").as_bytes()).await;
                }
            }
        });
        Self { address, lines }
    }

    pub fn lines(&self, prefix: &str) -> Vec<String> {
        let lines = self.lines.lock().expect("an unpoisoned log");
        lines.iter().filter(|line| line.starts_with(prefix)).cloned().collect()
    }

    /// All that was said, with quoted-printable's soft line breaks undone.
    pub fn transcript(&self) -> String {
        self.lines("").join("\n").replace("=\n", "")
    }
}
