//! Just enough HTTP for a few requests on loopback: one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use super::Shared;

const LONGEST_HEAD: u64 = 64 << 10;
const LONGEST_BODY: u64 = 16 << 20;
const MOST_CONNECTIONS: usize = 64;

pub(super) fn serve(stream: TcpStream, shared: Arc<Shared>) {
    if Arc::strong_count(&shared) > MOST_CONNECTIONS {
        return;
    }
    let exchange = move || -> io::Result<()> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        stream.set_nodelay(true)?;
        let request = read(&mut BufReader::new(&stream), &shared.prefix)?;
        let (status, kind, body) =
            match request.and_then(|(path, body)| shared.answer(&path, &body)) {
                Some(whole) if whole.starts_with('{') => ("200 OK", "application/json", whole),
                Some(events) => ("200 OK", "text/event-stream", events),
                None => ("404 Not Found", "application/json", "{}".to_owned()),
            };
        let length = body.len();
        let head = format!("Content-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close");
        (&stream).write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
    };
    // A connection that we cannot serve is closed, and the host's turn then proves nothing.
    let _ = std::thread::Builder::new().spawn(exchange);
}

/// The path after `prefix` and the body of a POST. Any other request is `None`.
pub fn read(input: &mut impl BufRead, prefix: &str) -> io::Result<Option<(String, Vec<u8>)>> {
    let mut head = Vec::new();
    let mut limited = input.take(LONGEST_HEAD);
    while !head.ends_with(b"\r\n\r\n") && limited.read_until(b'\n', &mut head)? > 0 {}
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    let whole = request.parse(&head).is_ok_and(|status| status.is_complete());
    let path = request.path.and_then(|path| path.strip_prefix(prefix));
    let Some(path) = path.filter(|_| whole && request.method == Some("POST")) else {
        return Ok(None);
    };
    let length = request.headers.iter().find(|h| h.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    let (mut input, mut body) = (input.take(LONGEST_BODY), Vec::new());
    match length {
        Some(length) => drop(input.take(length).read_to_end(&mut body)?),
        None => read_chunks(&mut input, &mut body)?,
    }
    Ok(Some((path.to_owned(), body)))
}

fn read_chunks(input: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        input.take(size).read_to_end(body)?;
        input.read_until(b'\n', &mut line)?;
        if size == 0 {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    fn read(request: &str) -> Option<(String, Vec<u8>)> {
        super::read(&mut request.as_bytes(), "/secret").ok().flatten()
    }

    #[test]
    fn bodies_are_read_by_length_or_in_chunks() {
        let expected = Some(("/v1".to_owned(), b"abcde".to_vec()));
        assert_eq!(read("POST /secret/v1 HTTP/1.1\r\nContent-Length: 5\r\n\r\nabcdef"), expected);
        let chunked = "POST /secret/v1 HTTP/1.1\r\n\r\n2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n";
        assert_eq!(read(chunked), expected);
    }

    #[test]
    fn a_stray_is_not_heard() {
        assert_eq!(read("POST /v1 HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"), None);
        assert_eq!(read("\u{0}\u{1}junk"), None);
    }
}
