//! Runs every reader on randomly mutated fixtures. No reader may panic, and each must be able to
//! resume from its saved state.

use fastrand::Rng;
use serde_json::{Value, json};

use super::fixtures;
use crate::agents::{ALL, Output};

const ROUNDS: u64 = 60;

fn mutate_text(text: &str, rng: &mut Rng) -> String {
    let cut = text.floor_char_boundary(rng.usize(..=text.len()));
    let (head, tail) = text.split_at(cut);
    [head.to_owned(), tail.to_owned(), format!("{head}é🧵\n{tail}"), text.repeat(2)][rng.usize(..4)].clone()
}

fn mutate(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::String(text) if rng.u8(..12) == 0 => *text = mutate_text(text, rng),
        Value::Number(_) if rng.u8(..4) == 0 => {
            *value = rng.choice([json!(0), json!(u32::MAX), json!(u64::MAX), json!(i64::MIN)]).unwrap();
        }
        _ if rng.u8(..40) == 0 => {
            let odd = [json!(null), json!(true), json!(""), json!(-0.5), json!([[], 1]), json!({"type": {}})];
            *value = rng.choice(odd).unwrap();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mutate(item, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mutate(field, rng)),
        _ => {}
    }
}

fn mutated(text: &str, rng: &mut Rng) -> String {
    match serde_json::from_str(text) {
        Ok(mut value) if rng.u8(..10) > 0 => {
            mutate(&mut value, rng);
            value.to_string()
        }
        _ => mutate_text(text, rng),
    }
}

#[test]
fn no_reader_panics_on_mutated_input() {
    for &agent in ALL {
        let inputs = fixtures::of_readers(agent);
        assert!(!inputs.is_empty(), "{} has no fixtures", agent.name());
        for ((file, text), seed) in inputs.iter().flat_map(|it| (0..ROUNDS).map(move |seed| (it, seed))) {
            println!("{}, seed {seed}", file.display());
            let mut rng = Rng::with_seed(seed);
            let is_whole = agent.source(file).unwrap().shape.is_whole();
            let mut units: Vec<&str> = if is_whole { vec![text] } else { text.lines().collect() };
            if seed % 4 == 0 {
                rng.shuffle(&mut units);
            }
            let mut reader = agent.reader(file, None).unwrap();
            for unit in units {
                let mut out = Output::new(reader.session());
                // An error is acceptable; only a panic fails the test.
                let _ = reader.read(&mutated(unit, &mut rng), &mut out);
                reader = agent.reader(file, Some(&reader.save().unwrap())).unwrap();
            }
        }
    }
}
