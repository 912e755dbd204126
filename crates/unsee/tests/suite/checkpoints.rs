//! Going on after an interruption.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use unsee::nn::discard_checkpoints;
use unsee::{Eraser, Model, Run};

use crate::tables::*;

#[test]
fn an_interrupted_fit_goes_on_to_the_same_model() {
    let folder = tempfile::tempdir().unwrap();
    let fit = |rows, run: &Run| {
        let fitted = Eraser::fit(&jets("", rows), &settings(&["mass"], Some(40)), run);
        Model::from(fitted.unwrap().0).to_bytes().unwrap()
    };
    let notes = Arc::new(Mutex::new(Vec::new()));
    let heard = notes.clone();
    let run = Run::default().checkpointed(folder.path(), Duration::ZERO);
    let run = run.heard(move |note| heard.lock().unwrap().push(note.to_owned()));
    let doomed = run.clone().watched(|progress| {
        if progress.done == 25 {
            resume_unwind(Box::new("interrupted"));
        }
    });
    assert!(catch_unwind(AssertUnwindSafe(|| fit(500, &doomed))).is_err());

    assert!(fit(501, &run) == fit(501, &Run::default()), "other data must not take up the checkpoint");
    assert!(fit(500, &run) == fit(500, &Run::default()));
    assert_eq!(*notes.lock().unwrap(), ["eraser: resuming from the checkpoint at step 25"]);
    discard_checkpoints(folder.path());
    assert!(!folder.path().exists());
}
