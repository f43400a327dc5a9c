//! A key-value store on tokio.
//!
//! ```text
//! kv serve 127.0.0.1:7000
//! kv put 127.0.0.1:7000 colour green
//! kv get 127.0.0.1:7000 colour
//! kv                                   # a server and eight clients in one process
//! ```
//!
//! The server knows no client beforehand: each request carries a return address. It receives many requests into one
//! buffer, and sends values straight from the `Bytes` that it stores.
//!
//! ```text
//! request   return address | verb | length of the key | key | value
//! reply     status | value
//! ```

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use bytes::Bytes;
use ofi_safe::{AsyncEndpoint, Buffer, Caps, Event, Filter, Hints, Peer, Wait};
use tokio::time::timeout;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const LONGEST_VALUE: usize = 1 << 20;
/// With room for a return address and a key.
const LONGEST_REQUEST: usize = LONGEST_VALUE + 1024;
const PATIENCE: Duration = Duration::from_secs(30);

const GET: u8 = 0;
const PUT: u8 = 1;
/// The client is done, so the server can forget it.
const LEAVE: u8 = 2;

const ABSENT: u8 = 0;
const PRESENT: u8 = 1;

fn open(at: SocketAddr) -> Result<AsyncEndpoint> {
    let hints = Hints::new().provider("tcp").caps(Caps::MSG | Caps::MULTI_RECV);
    let domain = hints.source(&at.ip().to_string()).service(&at.port().to_string()).first()?.open()?;
    let endpoint = domain.endpoint(&domain.address_vector(64)?, domain.completion_queue(256, Wait::Fd)?, &[])?;
    Ok(AsyncEndpoint::spawn(endpoint)?)
}

struct Server {
    endpoint: AsyncEndpoint,
    store: HashMap<Vec<u8>, Bytes>,
}

impl Server {
    fn new(at: SocketAddr) -> Result<Self> {
        Ok(Self { endpoint: open(at)?, store: HashMap::new() })
    }

    fn address(&self) -> Result<SocketAddr> {
        Ok(self.endpoint.with(|ep| ep.address())?.socket_addr().ok_or("the provider has no IP address")?)
    }

    async fn serve(mut self) -> Result<()> {
        let mut buffer = self.endpoint.with(|ep| ep.buffer(8 * LONGEST_REQUEST))?;
        loop {
            self.endpoint.recv_many(Filter::any(), buffer, LONGEST_REQUEST).await?;
            let pieces = loop {
                match self.endpoint.event().await {
                    Ok(Event::Message(request)) => {
                        if let Err(error) = self.answer(&request.buffer) {
                            eprintln!("kv: a request is ignored: {error}");
                        }
                    }
                    Ok(Event::Done(full)) => break full.buffer,
                    Ok(Event::Failed(failed)) => break failed.buffer,
                    Ok(_) => {}
                    Err(error @ ofi_safe::Error::Transfer(_)) => eprintln!("kv: a request is lost: {error}"),
                    Err(error) => return Err(error.into()),
                }
            };
            // If requests were still queued when the buffer filled, it is whole only now that they have dropped.
            buffer = if pieces.capacity() > 0 { pieces } else { pieces.into_owner().or(Err("a request is held"))? };
        }
    }

    fn answer(&mut self, message: &[u8]) -> Result<()> {
        let (client, request) = self.endpoint.with(|ep| ep.peers().insert_sender(message))?;
        let (&[verb, key_len], rest) = request.split_first_chunk().ok_or("it has no verb")?;
        let (key, value) = rest.split_at_checked(key_len.into()).ok_or("its key is cut short")?;
        let found = match verb {
            GET => self.store.get(key).cloned(),
            PUT => self.store.insert(key.to_vec(), Bytes::copy_from_slice(value)),
            LEAVE => return Ok(self.endpoint.with(|ep| ep.remove_peer(client))?),
            _ => return Err("its verb is unknown".into()),
        };
        let reply = self.endpoint.with(|ep| match found {
            Some(value) => Ok(ep.buffer_from(&[PRESENT])?.chain(ep.buffer_from_shared(value)?)),
            None => ep.buffer_from(&[ABSENT]),
        })?;
        // A client that is slow or dead holds up only its own reply.
        let endpoint = self.endpoint.clone();
        tokio::spawn(async move {
            if !matches!(timeout(PATIENCE, endpoint.send(client, reply)).await, Ok(Ok(_))) {
                eprintln!("kv: a client has not taken its reply");
            }
        });
        Ok(())
    }
}

struct Client {
    endpoint: AsyncEndpoint,
    server: Peer,
}

impl Client {
    fn new(server: SocketAddr) -> Result<Self> {
        let endpoint = open(SocketAddr::new(route_to(server)?, 0))?;
        let server = endpoint.with(|ep| ep.peers().insert(&server.into()))?;
        Ok(Self { endpoint, server })
    }

    async fn get(&mut self, key: &str) -> Result<Option<Vec<u8>>> {
        self.ask(GET, key, Vec::new()).await
    }

    /// Gives the earlier value.
    async fn put(&mut self, key: &str, value: Vec<u8>) -> Result<Option<Vec<u8>>> {
        if value.len() > LONGEST_VALUE {
            return Err(format!("a value can have at most {LONGEST_VALUE} bytes").into());
        }
        self.ask(PUT, key, value).await
    }

    async fn leave(self) -> Result<()> {
        timeout(PATIENCE, self.endpoint.send(self.server, self.request(LEAVE, "", Vec::new())?)).await??;
        Ok(())
    }

    fn request(&self, verb: u8, key: &str, value: Vec<u8>) -> Result<Buffer> {
        let key_len = u8::try_from(key.len()).or(Err("a key can have at most 255 bytes"))?;
        let head = [&[verb, key_len], key.as_bytes()].concat();
        Ok(self.endpoint.with(|ep| ep.with_return_address(ep.buffer_from(&head)?.chain(ep.buffer_from_vec(value)?)))?)
    }

    async fn ask(&mut self, verb: u8, key: &str, value: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let request = self.request(verb, key, value)?;
        let room = self.endpoint.with(|ep| Ok(ep.buffer(1)?.chain(ep.buffer_from_vec(vec![0; LONGEST_VALUE])?)))?;
        let exchange = async {
            tokio::try_join!(self.endpoint.recv(Filter::any(), room), self.endpoint.send(self.server, request))
        };
        let (reply, _) = timeout(PATIENCE, exchange).await.or(Err("the server does not answer"))??;
        let is_present = *reply.buffer == [PRESENT];
        Ok(reply.buffer.into_parts().nth(1).filter(|_| is_present).map(Buffer::into_vec))
    }
}

/// This host's address on the way to `server`. Connecting a UDP socket sends nothing.
fn route_to(server: SocketAddr) -> Result<IpAddr> {
    let any: IpAddr = if server.is_ipv4() { [0u8; 4].into() } else { [0u8; 16].into() };
    let socket = std::net::UdpSocket::bind((any, 0))?;
    socket.connect(server)?;
    Ok(socket.local_addr()?.ip())
}

/// Clients fill the store at once, and one more reads it all back. Gives the number of bytes that it has checked.
async fn demonstrate() -> Result<usize> {
    const CLIENTS: u8 = 8;
    const SIZES: [usize; 4] = [0, 100, 70_000, LONGEST_VALUE];
    let server = Server::new(([127, 0, 0, 1], 0).into())?;
    let address = server.address()?;
    tokio::spawn(server.serve());

    let writers = (0..CLIENTS).map(|id| {
        tokio::spawn(async move {
            let mut client = Client::new(address)?;
            for size in SIZES {
                client.put(&format!("{id}/{size}"), vec![id; size]).await?;
            }
            client.leave().await
        })
    });
    for writer in writers.collect::<Vec<_>>() {
        writer.await??;
    }

    let (mut reader, mut checked) = (Client::new(address)?, 0);
    for (id, size) in (0..CLIENTS).flat_map(|id| SIZES.map(|size| (id, size))) {
        if reader.get(&format!("{id}/{size}")).await? != Some(vec![id; size]) {
            return Err(format!("the value of {id}/{size} has changed").into());
        }
        checked += size;
    }
    if reader.get("never put").await?.is_some() {
        return Err("a key that was never put has a value".into());
    }
    reader.leave().await.map(|()| checked)
}

async fn run(arguments: &[&str]) -> Result<()> {
    match *arguments {
        [] => println!("{} bytes were stored and read back", demonstrate().await?),
        ["serve", address] => {
            let server = Server::new(address.parse()?)?;
            println!("serving at {}", server.address()?);
            server.serve().await?;
        }
        ["put", server, key, value] => {
            let mut client = Client::new(server.parse()?)?;
            client.put(key, value.into()).await?;
            client.leave().await?;
        }
        ["get", server, key] => {
            let mut client = Client::new(server.parse()?)?;
            let value = client.get(key).await?;
            client.leave().await?;
            println!("{}", String::from_utf8_lossy(&value.ok_or("there is no such key")?));
        }
        _ => return Err("usage: kv [serve IP:PORT | put IP:PORT KEY VALUE | get IP:PORT KEY]".into()),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let Err(error) = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).await {
        eprintln!("kv: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[tokio::test]
async fn on_one_thread() {
    assert_eq!(demonstrate().await.unwrap(), 8 * (70_100 + LONGEST_VALUE));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn on_several_threads() {
    assert_eq!(demonstrate().await.unwrap(), 8 * (70_100 + LONGEST_VALUE));
}
