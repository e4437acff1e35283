//! A webhook on loopback that answers as it is told.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::{Json, pick};

#[derive(Clone, Debug)]
pub struct Post {
    /// The request's first line, and its headers.
    pub head: Vec<String>,
    pub body: Json,
    pub answer: &'static str,
    pub at: Instant,
}

pub struct Webhook {
    /// Its path is the secret `hush`.
    pub url: String,
    posts: Arc<Mutex<Vec<Post>>>,
    connections: Arc<AtomicUsize>,
}

fn head(reader: &mut impl BufRead) -> Vec<String> {
    reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn body(reader: impl Read, head: &[String]) -> Option<Json> {
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())?;
    serde_json::from_reader(reader.take(length)).ok()
}

fn respond(stream: &mut TcpStream, answer: &str) {
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or((answer, ""));
    let length = body.len();
    let _ = write!(stream, "HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}");
}

impl Webhook {
    /// Each answer is a status with any headers and, after an empty line, a body; or `hang`.
    /// After the last it answers 200.
    pub fn answering(answers: &[&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hush", listener.local_addr().unwrap());
        let webhook = Self { url, posts: Arc::default(), connections: Arc::default() };
        let (posts, connections) = (webhook.posts.clone(), webhook.connections.clone());
        let mut answers = VecDeque::from(answers.to_vec());
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for mut stream in listener.incoming().map(Result::unwrap) {
                connections.fetch_add(1, Ordering::Relaxed);
                let mut reader = BufReader::new(&stream);
                let head = head(&mut reader);
                let Some(body) = body(reader, &head) else { continue };
                let answer = answers.pop_front().unwrap_or("200 OK");
                posts.lock().unwrap().push(Post { head, body, answer, at: Instant::now() });
                match answer {
                    "hang" => hanging.push(stream),
                    _ => respond(&mut stream, answer),
                }
            }
        });
        webhook
    }

    /// Also those that posted nothing.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    /// Each alert that was answered with 200, as `kind check_id`.
    pub fn taken(&self) -> Vec<String> {
        let posts = self.posts();
        posts
            .iter()
            .filter(|post| post.answer == "200 OK")
            .map(|post| pick(&post.body, "kind check_id"))
            .collect()
    }

    pub fn await_taken(&self, count: usize) {
        crate::eventually("the webhook has its alerts", || self.taken().len() >= count);
    }
}
