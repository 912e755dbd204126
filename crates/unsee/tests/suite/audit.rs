//! The audit's verdicts, and which known factors are categories.

use unsee::arrow::array::RecordBatch;
use unsee::{Audit, Eraser, Result, Role, Run, Verdict, inspect};

use crate::tables::*;

fn run_audit(table: &RecordBatch, factor: &str, steps: usize) -> Result<Audit> {
    Ok(Eraser::fit(table, &settings(&[factor], Some(steps)), &Run::default())?.2.audit)
}

#[test]
fn a_dependence_of_the_spread_is_detected_and_removed() -> Result<()> {
    let eta = Vec::from_iter(draw_uniform("eta", 3000).into_iter().map(|u| 5. * u - 2.5));
    let mut columns = draw_normal_columns("spread", 3000, 6);
    columns
        .iter_mut()
        .for_each(|values| values.iter_mut().zip(&eta).for_each(|(x, eta)| *x *= 0.2 + eta.abs()));
    let table = with(&build_table(&columns), "eta", floats(&eta));
    let untrained = run_audit(&table, "eta", 1)?;
    assert_eq!(untrained.verdict, Verdict::NotRemoved);
    assert!(untrained.factors[0].advice.as_ref().unwrap().contains("--steps 2000"));
    let trained = run_audit(&table, "eta", 600)?;
    assert!(matches!(trained.verdict, Verdict::Removed | Verdict::MostlyRemoved), "{trained:?}");
    assert!(trained.factors[0].advice.is_none());
    Ok(())
}

#[test]
fn an_independent_factor_has_nothing_to_remove_if_the_audit_has_power() -> Result<()> {
    for (row_count, expected) in [(300, Verdict::TooFewRows), (2500, Verdict::NothingToRemove)] {
        for seed in ["a", "b"] {
            let (features, factor) = (draw_normal_columns(seed, row_count, 4), draw_uniform(seed, row_count));
            let kinds = texts(factor.iter().map(|u| ["a", "b", "c"][(3. * u) as usize]));
            for factor in [floats(&factor), kinds] {
                let audit = run_audit(&with(&build_table(&features), "factor", factor), "factor", 30)?;
                assert_eq!(audit.verdict, expected, "{audit:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn integer_codes_are_a_category_and_counts_are_not() -> Result<()> {
    let (offsets, noise) = (normal("offsets", 300), normal("noise", 4000));
    for code_count in [25, 60, 300] {
        let codes =
            Vec::from_iter(draw_uniform("codes", 4000).into_iter().map(|u| (u * code_count as f64).floor()));
        let dependences: [(&dyn Fn(f64) -> f64, _); 7] = [
            (&|code| offsets[code as usize], Role::Category),
            (&|code| if code % 10. == 3. { 3. } else { 0. }, Role::Category),
            (&|_| 0., Role::Continuous),
            (&|code| 10. / (1. + code), Role::Continuous),
            (&|code| 3. * f64::from(code > 10.), Role::Continuous),
            (&|code| code, Role::Continuous),
            (&|code| 5. * (1. + code).ln(), Role::Continuous),
        ];
        for (index, (compute_mean, expected)) in dependences.into_iter().enumerate() {
            let table = table([
                ("field", floats(&codes)),
                ("x", each(4000, |row| compute_mean(codes[row]) + noise[row])),
            ]);
            let mut roles = settings(&["field"], None).roles;
            assert_eq!(
                inspect(&table, &roles)?[0].role,
                expected,
                "dependence {index} on {code_count} codes"
            );
            roles.continuous = vec!["field".into()];
            assert_eq!(inspect(&table, &roles)?[0].role, Role::Continuous);
        }
    }
    Ok(())
}
