//! Paging through a list.

use std::iter::Peekable;

use anyhow::Result;

/// Which part of a list to return. The default is all of it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Paging {
    /// How many items to skip.
    pub offset: usize,
    pub limit: Option<usize>,
}

impl Paging {
    pub fn first(limit: Option<usize>) -> Self {
        Self { offset: 0, limit }
    }

    pub fn skipping(offset: usize) -> Self {
        Self { offset, limit: None }
    }

    /// How many items to read: those up to the end of the page, and one to see whether more follow.
    pub(super) fn items_needed(self) -> Option<usize> {
        self.limit.map(|limit| limit.saturating_add(self.offset).saturating_add(1))
    }
}

/// Part of a list. Items are read as they are taken, so a caller that stops early pays for no more.
pub(crate) struct Page<'a, T> {
    rest: Peekable<Box<dyn Iterator<Item = Result<T>> + 'a>>,
    offset: usize,
    left: usize,
}

impl<'a, T> Page<'a, T> {
    /// `items` must already start at the offset.
    pub fn new(items: impl Iterator<Item = Result<T>> + 'a, Paging { offset, limit }: Paging) -> Self {
        let items: Box<dyn Iterator<Item = _>> = Box::new(items);
        Self { rest: items.peekable(), offset, left: limit.unwrap_or(usize::MAX) }
    }

    /// A page of a whole list.
    pub fn of(items: impl IntoIterator<Item = T> + 'a, paging: Paging) -> Self
    where
        T: 'a,
    {
        Self::new(items.into_iter().skip(paging.offset).map(Ok), paging)
    }

    /// The list's next item, even if it lies beyond the limit.
    pub fn peek(&mut self) -> Option<&Result<T>> {
        self.rest.peek()
    }

    /// The offset of the first item that has not been taken, or `None` at the end of the list.
    pub fn next_offset(&mut self) -> Option<usize> {
        self.rest.peek().map(|_| self.offset)
    }
}

impl<T> Iterator for Page<'_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.left = self.left.checked_sub(1)?;
        self.rest.next().inspect(|_| self.offset += 1)
    }
}
