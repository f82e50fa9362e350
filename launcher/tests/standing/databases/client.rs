//! Minimal Redis and PostgreSQL clients, which connect to the server on the current test host.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use crate::support::TIMEOUT;

pub const PASSWORD: &str = "password-for-tests-only";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Redis,
    Postgresql,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteResult {
    Acknowledged,
    /// The server is a primary, but no replica is known to have the write.
    Unreplicated,
    Refused,
}

/// One connection. It never reconnects, so all its responses come from one server process.
/// Methods return `None` when the connection is lost.
pub struct Client {
    engine: Engine,
    writer: Box<dyn Write>,
    reader: Box<dyn BufRead>,
    psql: Option<Child>,
}

impl Client {
    pub fn connect(engine: Engine, password: &str) -> Option<Self> {
        match engine {
            Engine::Redis => {
                let stream = TcpStream::connect("127.0.0.1:6379").ok()?;
                stream.set_read_timeout(Some(TIMEOUT)).unwrap();
                let reader = Box::new(BufReader::new(stream.try_clone().unwrap()));
                let mut client = Client { engine, writer: Box::new(stream), reader, psql: None };
                (client.send_request(&format!("AUTH {password}"))? == "+OK").then_some(client)
            }
            Engine::Postgresql => {
                // Probe the port first, to avoid spawning psql while the server is down.
                TcpStream::connect("127.0.0.1:5432").ok()?;
                let mut psql = Command::new("psql")
                    .args(["-XqAtw", "-h", "127.0.0.1", "-U", "ringleader", "postgres"])
                    .env("PGPASSWORD", password)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                let writer = Box::new(psql.stdin.take().unwrap());
                let reader = Box::new(BufReader::new(psql.stdout.take().unwrap()));
                let mut client = Client { engine, writer, reader, psql: Some(psql) };
                // Suppress the two server log lines for each write that a replica rejects.
                client.execute_sql("SET log_min_messages = fatal").map(|_| client)
            }
        }
    }

    fn read_line(&mut self) -> Option<String> {
        let mut line = String::new();
        (self.reader.read_line(&mut line).ok()? > 0).then(|| line.trim_end().to_owned())
    }

    /// Returns the first line of the response.
    pub fn send_request(&mut self, request: &str) -> Option<String> {
        self.writer.write_all(format!("{request}\n").as_bytes()).ok()?;
        self.read_line()
    }

    /// Returns the SQLSTATE of a statement that has no result rows.
    pub fn execute_sql(&mut self, statement: &str) -> Option<String> {
        self.send_request(&format!("{statement};\n\\echo :SQLSTATE"))
    }

    /// Adds `ids` to the stored set. Unless `is_synchronous`, PostgreSQL waits for no replica.
    pub fn write_ids(&mut self, ids: &[u64], is_synchronous: bool) -> Option<WriteResult> {
        match self.engine {
            Engine::Redis => {
                let pairs: String = ids.iter().map(|id| format!(" id:{id} 1")).collect();
                match self.send_request(&format!("MSET{pairs}"))?.split(' ').next()? {
                    "+OK" => Some(WriteResult::Acknowledged),
                    "-NOREPLICAS" => Some(WriteResult::Unreplicated),
                    "-READONLY" => Some(WriteResult::Refused),
                    _ => None,
                }
            }
            Engine::Postgresql => {
                let mode = if is_synchronous { "DEFAULT" } else { "local" };
                let statement = format!(
                    "SET synchronous_commit = {mode}; INSERT INTO ids SELECT unnest(ARRAY{ids:?})"
                );
                match self.execute_sql(&statement)?.as_str() {
                    "00000" if is_synchronous => Some(WriteResult::Acknowledged),
                    "00000" => Some(WriteResult::Unreplicated),
                    // The server is read-only, or does not have the table yet.
                    "25006" | "42P01" => Some(WriteResult::Refused),
                    _ => None,
                }
            }
        }
    }

    pub fn read_ids(&mut self) -> Option<BTreeSet<u64>> {
        match self.engine {
            Engine::Redis => {
                let key_count = self.send_request("KEYS id:*")?.strip_prefix('*')?.parse().ok()?;
                let read_id = |_: usize| {
                    let _length = self.read_line()?;
                    self.read_line()?.strip_prefix("id:")?.parse().ok()
                };
                (0..key_count).map(read_id).collect()
            }
            Engine::Postgresql => {
                let query = "SELECT string_agg(id::text, ' ') FROM ids;\n\\echo error";
                self.send_request(query)?.split_whitespace().map(|id| id.parse().ok()).collect()
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(psql) = &mut self.psql {
            _ = psql.kill();
            _ = psql.wait();
        }
    }
}
