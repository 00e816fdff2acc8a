//! A part-of-speech tagger, trained on labelled words, that copes with words it has never seen.
//!
//! The hidden states are the tags, and the symbols are the words. Words that were seen only once
//! stand in for those that were not, since new words have much the same tags as rare ones.

use std::collections::BTreeMap;

use bda_hmm::distribution::Categorical;
use bda_hmm::{Fit, Method, Prior, Sequences, bda_conjugate::CategoricalPrior};

const TAGS: [&str; 4] = ["determiner", "noun", "verb", "stop"];

/// Model-labelled sentences. The digit after each word is its tag.
const TRAINING: [&str; 6] = [
    "the0 dog1 runs2 .3",
    "a0 cat1 sees2 the0 dog1 .3",
    "the0 cat1 runs2 .3",
    "a0 dog1 chases2 a0 ball1 .3",
    "the0 bird1 sees2 a0 cat1 .3",
    "a0 child1 sleeps2 .3",
];

/// The symbol of every word that is not in the vocabulary.
const UNKNOWN: u32 = 0;

fn main() -> bda_hmm::Result<()> {
    let tagged = TRAINING.iter().flat_map(|sentence| sentence.split(' '));
    let (words, tags): (Vec<_>, Vec<_>) = tagged.map(|word| word.split_at(word.len() - 1)).unzip();
    let tags: Vec<u32> = tags.iter().map(|digit| digit.parse().expect("it is a digit")).collect();

    let mut counts = BTreeMap::new();
    words.iter().for_each(|word| *counts.entry(*word).or_insert(0) += 1);
    counts.retain(|_, count| *count > 1);
    let vocabulary: BTreeMap<_, _> = counts.into_keys().zip(UNKNOWN + 1..).collect();
    let encode = |words: &[&str]| {
        let symbol = |word| vocabulary.get(word).copied().unwrap_or(UNKNOWN);
        Sequences::from_symbols(&words.iter().map(symbol).collect::<Vec<_>>())
    };

    let lengths = TRAINING.map(|sentence| sentence.split(' ').count());
    let data = encode(&words).with_lengths(&lengths)?.with_labels(&tags)?;
    // The posterior mean under a weak prior leaves every word possible under every tag.
    let size = vocabulary.len() + 1;
    let prior = Prior::new().emission(0, CategoricalPrior::symmetric(size, 0.1)?);
    let fit = Fit::new().method(Method::Variational).prior(prior);
    let tagger = fit.search(vec![Categorical::uniform(size)?; TAGS.len()], &data)?.model;

    let sentence = ["the", "zebra", "follows", "a", "dog", "."];
    let path = tagger.viterbi(&encode(&sentence))?.states;
    sentence.iter().zip(&path).for_each(|(word, &tag)| println!("{word:8} {}", TAGS[tag as usize]));
    assert_eq!(path, [0, 1, 2, 0, 1, 3]);
    Ok(())
}

#[test]
fn unseen_words_are_tagged_by_their_place() -> bda_hmm::Result<()> {
    main()
}
