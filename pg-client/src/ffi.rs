//! All of this crate's unsafe code: libpq's objects, each freed when it is dropped.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::time::Duration;

use pq_sys as pq;
pub use pq_sys::{ExecStatusType as Status, PGTransactionStatusType as TransactionStatus};

/// libpq's settings, by keyword.
pub type Options = BTreeMap<String, String>;

/// A long-lived connection must not collect them without end.
const MOST_NOTICES: usize = 100;

/// # Safety
/// The pointer is null, or a C string that outlives the result.
unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn string(text: *const c_char) -> Option<String> {
    // SAFETY: as the caller promises.
    unsafe { bytes(text) }.map(|bytes| String::from_utf8_lossy(bytes).into())
}

/// Frees the list. An option that isn't set is there with an empty value.
///
/// # Safety
/// It is null, or a list that libpq has made.
unsafe fn take_options(list: *mut pq::PQconninfoOption) -> Options {
    let mut options = Options::new();
    let mut next = list;
    // SAFETY: the list ends with an entry that has no keyword.
    unsafe {
        while let Some(keyword) = next.as_ref().and_then(|option| string(option.keyword)) {
            options.insert(keyword, string((*next).val).unwrap_or_default());
            next = next.add(1);
        }
        pq::PQconninfoFree(list);
    }
    options
}

/// Reads a URL or a keyword string. libpq's error may quote a password.
pub fn parse(text: &CStr) -> Result<Options, String> {
    let mut message = null_mut();
    // SAFETY: the text is a C string, and the message is ours to free.
    unsafe {
        let list = pq::PQconninfoParse(text.as_ptr(), &mut message);
        let problem = string(message);
        pq::PQfreemem(message.cast());
        if list.is_null() { Err(problem.unwrap_or_default()) } else { Ok(take_options(list)) }
    }
}

/// Returns whether the socket can be read, or with `writing` also whether it can be written.
pub fn wait_for(socket: c_int, writing: bool, limit: Duration) -> bool {
    // SAFETY: it only polls a descriptor, and `poll` ignores one that is negative.
    unsafe {
        let end = pq::PQgetCurrentTimeUSec() + limit.as_micros() as pq::pg_usec_time_t;
        pq::PQsocketPoll(socket, 1, writing.into(), end) > 0
    }
}

pub struct Link {
    raw: NonNull<pq::PGconn>,
    /// Boxed, since libpq holds its address.
    notices: Box<RefCell<Vec<String>>>,
}

// SAFETY: libpq lets any one thread at a time use a connection, and this type is not `Sync`.
unsafe impl Send for Link {}

unsafe extern "C" fn note(notices: *mut c_void, message: *const c_char) {
    // SAFETY: the first is the box that `Link::open` gave, which outlives the connection.
    let (notices, message) = unsafe { (&*notices.cast::<RefCell<Vec<String>>>(), string(message)) };
    if let Ok(mut notices) = notices.try_borrow_mut()
        && notices.len() < MOST_NOTICES
    {
        notices.extend(message);
    }
}

impl Link {
    /// Blocks until it has connected or failed. `None` if an option has a NUL, or memory has run out.
    pub fn open(options: &Options) -> Option<Self> {
        let c_strings = |texts: Vec<&String>| -> Option<Vec<CString>> {
            texts.into_iter().map(|text| CString::new(text.as_str()).ok()).collect()
        };
        let keywords = c_strings(options.keys().collect())?;
        let values = c_strings(options.values().collect())?;
        let list =
            |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).chain([null()]).collect::<Vec<_>>();
        // SAFETY: both lists end with a null, and outlive the call.
        let raw = unsafe { pq::PQconnectdbParams(list(&keywords).as_ptr(), list(&values).as_ptr(), 0) };
        let link = Self { raw: NonNull::new(raw)?, notices: Box::default() };
        // SAFETY: the box is dropped after the connection.
        unsafe { pq::PQsetNoticeProcessor(raw, Some(note), (&raw const *link.notices).cast_mut().cast()) };
        Some(link)
    }

    fn raw(&self) -> *mut pq::PGconn {
        self.raw.as_ptr()
    }

    pub fn is_open(&self) -> bool {
        // SAFETY: the connection lives as long as `self`, here and below.
        unsafe { pq::PQstatus(self.raw()) == pq::ConnStatusType::CONNECTION_OK }
    }

    pub fn message(&self) -> String {
        // SAFETY: as above.
        unsafe { string(pq::PQerrorMessage(self.raw())) }.unwrap_or_default()
    }

    /// With those that came from a service file, the environment and libpq's defaults.
    pub fn options(&self) -> Options {
        // SAFETY: as above.
        unsafe { take_options(pq::PQconninfo(self.raw())) }
    }

    /// That for its first host, which may have come from the password file.
    pub fn password(&self) -> Option<String> {
        // SAFETY: as above.
        unsafe { string(pq::PQpass(self.raw())) }
    }

    pub fn transaction_status(&self) -> TransactionStatus {
        // SAFETY: as above.
        unsafe { pq::PQtransactionStatus(self.raw()) }
    }

    pub fn socket(&self) -> c_int {
        // SAFETY: as above.
        unsafe { pq::PQsocket(self.raw()) }
    }

    pub fn take_notices(&self) -> Vec<String> {
        self.notices.take()
    }

    /// From here on nothing blocks, and statements are sent without waiting for those before them.
    pub fn begin_pipelining(&self) -> bool {
        // SAFETY: as above.
        unsafe { pq::PQsetnonblocking(self.raw(), 1) == 0 && pq::PQenterPipelineMode(self.raw()) == 1 }
    }

    /// Queues the unnamed statement. Each parameter is its type, and its text unless it is NULL.
    pub fn send(&self, sql: &CStr, params: &[(u32, Option<CString>)]) -> bool {
        let types: Vec<_> = params.iter().map(|(kind, _)| *kind).collect();
        let values: Vec<_> =
            params.iter().map(|(_, text)| text.as_deref().map_or(null(), CStr::as_ptr)).collect();
        let count = c_int::try_from(params.len()).unwrap_or(c_int::MAX);
        // SAFETY: both lists have that many elements, or libpq refuses the count. It copies all of them.
        unsafe {
            pq::PQsendQueryParams(
                self.raw(),
                sql.as_ptr(),
                count,
                types.as_ptr(),
                values.as_ptr(),
                null(),
                null(),
                0,
            ) == 1
        }
    }

    pub fn send_sync(&self) -> bool {
        // SAFETY: as above.
        unsafe { pq::PQsendPipelineSync(self.raw()) == 1 }
    }

    /// Whether all that is queued has been sent. `None` if it can't be.
    pub fn flush(&self) -> Option<bool> {
        // SAFETY: as above.
        match unsafe { pq::PQflush(self.raw()) } {
            0 => Some(true),
            1 => Some(false),
            _ => None,
        }
    }

    pub fn read_input(&self) -> bool {
        // SAFETY: as above.
        unsafe { pq::PQconsumeInput(self.raw()) == 1 }
    }

    /// Whether [`Self::next_result`] would have to wait.
    pub fn is_busy(&self) -> bool {
        // SAFETY: as above.
        unsafe { pq::PQisBusy(self.raw()) == 1 }
    }

    /// For the statement whose result comes next. It does nothing if that has no rows to come.
    pub fn stream_rows(&self, at_a_time: c_int) {
        // SAFETY: as above.
        unsafe { pq::PQsetChunkedRowsMode(self.raw(), at_a_time) };
    }

    /// `None` after the last one of a statement.
    pub fn next_result(&self) -> Option<Answer> {
        // SAFETY: as above.
        NonNull::new(unsafe { pq::PQgetResult(self.raw()) }).map(Answer)
    }

    pub fn canceller(&self) -> Option<Canceller> {
        // SAFETY: as above. The result holds no pointer into the connection.
        NonNull::new(unsafe { pq::PQcancelCreate(self.raw()) }).map(Canceller)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: nothing uses it afterwards.
        unsafe { pq::PQfinish(self.raw()) };
    }
}

/// Cancels what a connection is running, from a connection of its own.
pub struct Canceller(NonNull<pq::PGcancelConn>);

// SAFETY: it shares nothing with the connection that it was made from.
unsafe impl Send for Canceller {}

impl Canceller {
    /// Blocks until the server has passed the request on, so that it can't reach a later statement.
    pub fn cancel(self) -> bool {
        // SAFETY: it lives as long as `self`.
        unsafe { pq::PQcancelBlocking(self.0.as_ptr()) == 1 }
    }
}

impl Drop for Canceller {
    fn drop(&mut self) {
        // SAFETY: nothing uses it afterwards.
        unsafe { pq::PQcancelFinish(self.0.as_ptr()) };
    }
}

/// A statement's result, or some of its rows. libpq checks every row and column number.
pub struct Answer(NonNull<pq::PGresult>);

impl Answer {
    fn raw(&self) -> *mut pq::PGresult {
        self.0.as_ptr()
    }

    pub fn status(&self) -> Status {
        // SAFETY: the result, and each text in it, lives as long as `self`, here and below.
        unsafe { pq::PQresultStatus(self.raw()) }
    }

    /// Such as `UPDATE 3`.
    pub fn tag(&self) -> String {
        // SAFETY: as above.
        unsafe { string(pq::PQcmdStatus(self.raw())) }.unwrap_or_default()
    }

    pub fn error_field(&self, code: u8) -> Option<String> {
        // SAFETY: as above.
        unsafe { string(pq::PQresultErrorField(self.raw(), code.into())) }
    }

    pub fn error_message(&self) -> String {
        // SAFETY: as above.
        unsafe { string(pq::PQresultErrorMessage(self.raw())) }.unwrap_or_default()
    }

    pub fn rows(&self) -> usize {
        // SAFETY: as above.
        unsafe { pq::PQntuples(self.raw()) as usize }
    }

    pub fn columns(&self) -> usize {
        // SAFETY: as above.
        unsafe { pq::PQnfields(self.raw()) as usize }
    }

    pub fn column_name(&self, column: usize) -> String {
        // SAFETY: as above.
        unsafe { string(pq::PQfname(self.raw(), column as c_int)) }.unwrap_or_default()
    }

    pub fn column_type(&self, column: usize) -> u32 {
        // SAFETY: as above.
        unsafe { pq::PQftype(self.raw(), column as c_int) }
    }

    /// `None` for NULL.
    pub fn value(&self, row: usize, column: usize) -> Option<&[u8]> {
        let [row, column] = [row as c_int, column as c_int];
        // SAFETY: as above. A value that is text has no NUL inside.
        unsafe {
            if pq::PQgetisnull(self.raw(), row, column) == 1 {
                return None;
            }
            bytes(pq::PQgetvalue(self.raw(), row, column))
        }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // SAFETY: nothing uses it afterwards.
        unsafe { pq::PQclear(self.raw()) };
    }
}
