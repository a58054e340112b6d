//! Builds a chat's document from its log of operations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::agents::common::Lenient;
use crate::agents::{Output, Unreadable};

/// Real paths have about five steps. The limit bounds the depth of the tree.
const MAX_PATH: usize = 32;

/// A value that is split only as far as operations have reached into it.
#[derive(Serialize)]
#[serde(untagged)]
enum Node<'a> {
    Text(&'a RawValue),
    Object(BTreeMap<String, Node<'a>>),
    Array(Vec<Node<'a>>),
}

#[derive(Deserialize)]
struct Operation<'a> {
    kind: Lenient<u8>,
    #[serde(default, rename = "k")]
    path: Vec<Step>,
    #[serde(borrow, rename = "v")]
    value: Option<&'a RawValue>,
    /// The length to which an array is cut before it is appended to.
    #[serde(rename = "i")]
    length: Lenient<usize>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Step {
    Index(usize),
    Field(String),
}

pub(super) struct Replayed {
    pub document: String,
    /// The requests that were cut off, each with the index at which the cut began.
    pub undone: Vec<(usize, String)>,
    /// No line was skipped.
    pub is_whole: bool,
}

/// Fails only if the log has no complete line yet. A bad line is reported and skipped.
pub(super) fn replay(log: &str, out: &mut Output) -> Result<Replayed, Unreadable> {
    let mut root = Node::Object([("requests".to_owned(), Node::Array(Vec::new()))].into());
    let (mut undone, mut is_whole) = (Vec::new(), true);
    let lines = log.split(['\n', '\0']).map(str::trim).filter(|line| !line.is_empty());
    let mut lines = lines.enumerate().peekable();
    while let Some((index, line)) = lines.next() {
        let outcome = match serde_json::from_str::<Operation>(line) {
            Err(error) if error.is_eof() && lines.peek().is_none() => match index {
                0 => return Err(error.into()),
                _ => break,
            },
            Err(error) => Err(error.into()),
            Ok(operation) => operation.apply(&mut root, &mut undone),
        };
        if let Err(reason) = outcome {
            is_whole = false;
            out.skip(reason);
        }
    }
    let undone = undone.iter().map(|(index, request)| Ok((*index, serde_json::to_string(request)?)));
    Ok(Replayed {
        document: serde_json::to_string(&root)?,
        undone: undone.collect::<serde_json::Result<_>>()?,
        is_whole,
    })
}

impl<'a> Operation<'a> {
    fn apply(self, root: &mut Node<'a>, undone: &mut Vec<(usize, Node<'a>)>) -> Result<(), Unreadable> {
        let misfit = || Unreadable::Damaged("an operation that does not fit the chat");
        let kind = self.kind.filter(|kind| *kind <= 3);
        let kind =
            kind.ok_or_else(|| Unreadable::Unknown(self.kind.map(|kind| kind.to_string()).unwrap_or_default()))?;
        let is_at = |field: &str| matches!(self.path.first(), Some(Step::Field(first)) if first == field);
        // Most lines only follow what is being typed.
        if kind != 0 && is_at("inputState") {
            return Ok(());
        }
        let path = Some(&self.path).filter(|path| path.len() <= MAX_PATH).ok_or_else(misfit)?;
        let node = path.iter().try_fold(root, Node::child).ok_or_else(misfit)?;
        if kind != 2 {
            *node = Node::Text(self.value.filter(|_| kind != 3).unwrap_or(RawValue::NULL));
            return Ok(());
        }
        let added: Vec<&RawValue> = self.value.map_or(Ok(Vec::new()), |value| serde_json::from_str(value.get()))?;
        let items = node.items().ok_or_else(misfit)?;
        let length = self.length.unwrap_or(items.len()).min(items.len());
        let cut = items.split_off(length);
        if path.len() == 1 && is_at("requests") {
            undone.extend(cut.into_iter().map(|request| (length, request)));
        }
        items.extend(added.into_iter().map(Node::Text));
        Ok(())
    }
}

impl<'a> Node<'a> {
    /// A missing field, or the item after the last, is added as `null`.
    fn child(&mut self, step: &Step) -> Option<&mut Self> {
        match step {
            Step::Field(name) => Some(self.fields()?.entry(name.clone()).or_insert(Self::Text(RawValue::NULL))),
            Step::Index(index) => {
                let items = self.items()?;
                items.extend((*index == items.len()).then_some(Self::Text(RawValue::NULL)));
                items.get_mut(*index)
            }
        }
    }

    fn fields(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        if let Self::Text(text) = *self {
            let fields: Option<BTreeMap<String, &RawValue>> = serde_json::from_str(text.get()).ok()?;
            *self = Self::Object(fields.into_iter().flatten().map(|(name, value)| (name, Self::Text(value))).collect());
        }
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    fn items(&mut self) -> Option<&mut Vec<Self>> {
        if let Self::Text(text) = *self {
            let items: Option<Vec<&RawValue>> = serde_json::from_str(text.get()).ok()?;
            *self = Self::Array(items.into_iter().flatten().map(Self::Text).collect());
        }
        if let Self::Array(items) = self { Some(items) } else { None }
    }
}
