//! The program as users run it.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;

use tempfile::TempDir;
use unsee::arrow::array::{
    ArrayRef, AsArray, ListArray, RecordBatch, TimestampMillisecondArray, UInt64Array,
};
use unsee::arrow::compute::{cast, take_record_batch};
use unsee::arrow::datatypes::{DataType, Float64Type};
use unsee::io::Reader;
use unsee::io::images::{self, ImageShape, Images};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data/dijets.parquet");

/// A folder to run commands in.
struct Desk(TempDir);

impl Desk {
    /// It holds `rows.csv`, whose names and cells are as unfriendly as users' can be.
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let rows = (0..200).map(|i| {
            let (x, y) = ((f64::from(i) * 1.3).sin(), (f64::from(i) * 2.9).cos());
            format!("<b>{i},{},{y},{}\n", x + f64::from(i % 2), ["<i>a", "b"][i as usize % 2])
        });
        desk.write("rows.csv", &format!("name,x,<script>,class\n{}", rows.collect::<String>()));
        desk
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn table(&self, name: &str) -> RecordBatch {
        Reader::open(self.0.path().join(name)).unwrap().read_all().unwrap()
    }

    fn save(&self, name: &str, table: &RecordBatch) {
        unsee::io::write(self.0.path().join(name), table).unwrap();
    }

    /// Fills `pictures/a` and `pictures/b` in turn with `count` numbered PNG files.
    fn draw(&self, count: usize, shape: ImageShape) {
        let pixels = (0..count * shape.values()).map(|cell| (cell * cell % 251) as f32).collect();
        let pictures = Images { shape, levels: Some(256), pixels };
        for index in 0..count {
            let path = self.0.path().join(format!("pictures/{}/{index}.png", ["a", "b"][index % 2]));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, images::png(&pictures, index).unwrap()).unwrap();
        }
    }

    /// The standard error of a command that succeeds.
    #[track_caller]
    fn notes(&self, words: &str) -> String {
        let output = self.output(words);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    fn output(&self, words: &str) -> Output {
        let words = words.split(' ').map(|word| if word == "EXAMPLE" { EXAMPLE } else { word });
        Command::new(env!("CARGO_BIN_EXE_unsee")).current_dir(&self.0).args(words).output().unwrap()
    }

    #[track_caller]
    fn run(&self, words: &str) -> String {
        let output = self.output(words);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "no progress without a terminal");
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, words: &str, message: &str) {
        let files = || std::fs::read_dir(&self.0).unwrap().count();
        let (before, output) = (files(), self.output(words));
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(message), "{error}");
        assert_eq!(files(), before, "it left a file behind");
    }
}

fn names(table: &RecordBatch) -> Vec<&str> {
    table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
}

#[test]
fn the_readme_command_works() {
    let desk = Desk::new();
    let printed =
        desk.run("discover EXAMPLE --features j1_*,j2_* --known j1_mass --id event --truth is_ttbar -o out");
    assert!(printed.contains("Verdict: removed"), "{printed}");
    let headline = printed.lines().next().unwrap();
    assert!(headline.contains(" out") && desk.text("out/report.html").contains(headline), "{headline}");
    let (input, scores) =
        (Reader::open(Path::new(EXAMPLE)).unwrap().read_all().unwrap(), desk.table("out/scores.parquet"));
    assert_eq!(
        names(&scores).join(" "),
        "event score log_density p_value latent_term decoder_term drivers driven_term rank is_outlier group reason"
    );
    assert_eq!(&scores["event"], &input["event"]);
    assert_eq!(desk.table("out/residuals.parquet").num_columns(), 1 + 11 + 1);
    let summary: serde_json::Value = serde_json::from_str(&desk.text("out/summary.json")).unwrap();
    assert!(summary["truth"]["auc"].as_f64().unwrap() > 0.65);
    assert_eq!(summary["density"]["comparison"]["rankings"][3]["method"], "kNN");
    let judged = desk.run("score out/model.safetensors EXAMPLE --truth is_ttbar -o again.parquet");
    for text in [printed, judged, desk.text("out/report.html")] {
        assert!(
            ["isolation forest", "max SIC", "cross-fitted"].iter().all(|word| text.contains(word)),
            "{text}"
        );
    }
    desk.refuses("score out/model.safetensors EXAMPLE --truth is_top -o no.csv", "no column 'is_top'");
    desk.refuses("score out/model.safetensors EXAMPLE --truth mjj -o no.csv", "true/false or 1/0");
    desk.refuses("score out/model.safetensors EXAMPLE --truth j1_pt -o no.csv", "as an input");
    desk.run("residual out/model.safetensors EXAMPLE -o again.parquet");
    assert_eq!(desk.table("again.parquet"), desk.table("out/residuals.parquet"));
}

#[test]
fn every_command_works_from_the_model_file_alone() {
    let desk = Desk::new();
    desk.run("discover rows.csv --known class --id name --steps 30 -o out");
    let page = desk.text("out/report.html");
    assert!(
        page.contains("&lt;script&gt;")
            && page.matches("<script").count() == 3
            && !page.contains("<b>")
            && !page.contains("<i>")
    );

    desk.write("new.csv", "CLASS;<script>;x\nb;0,5;1\nother;0;1\nb;;1\n");
    let printed = desk.run("score out/model.safetensors new.csv -o scores.csv");
    assert!(
        printed.contains("1 of 3 rows have no result")
            && printed.contains("1 of 3 rows have a missing known")
    );
    assert!(desk.text("scores.csv").ends_with("\n,,,,,,,<script> is missing\n"));
    desk.run("edit out/model.safetensors rows.csv --set class=b -o edited.parquet");
    assert_eq!(names(&desk.table("edited.parquet")), ["name", "x", "<script>", "class", "reason"]);
    desk.run("sample out/model.safetensors -n 7 -o samples.tsv");
    assert_eq!(desk.table("samples.tsv").num_rows(), 7);
    desk.run("sample out/model.safetensors --given rows.csv -o samples.csv");
    assert_eq!(&desk.table("samples.csv")["class"], &desk.table("rows.csv")["class"]);
    desk.write("none.csv", "x,<script>,class\n");
    desk.run("residual out/model.safetensors none.csv --guidance 0.5 --time 0.5 -o empty.csv");
    assert_eq!(desk.text("empty.csv"), "residual_0,residual_1,reason\n");
}

#[test]
fn no_command_needs_known_factors() {
    let desk = Desk::new();
    assert!(desk.run("discover rows.csv --steps 30 -o out").contains("nothing to remove"));
    for command in [
        "score out/model.safetensors rows.csv",
        "residual out/model.safetensors rows.csv",
        "sample out/model.safetensors -n 200",
    ] {
        desk.run(&format!("{command} -o result.parquet"));
        assert_eq!(desk.table("result.parquet").num_rows(), 200);
    }
}

#[test]
fn shards_together_give_the_rows_of_one_run() {
    let desk = Desk::new();
    desk.run("discover rows.csv --known class --id name --keep x --steps 30 -o out");
    for command in ["score", "residual", "edit --set class=b"] {
        let text = |shard: &str| {
            desk.run(&format!("{command} out/model.safetensors rows.csv --shard {shard} -o part.csv"));
            desk.text("part.csv").split_once('\n').unwrap().1.to_owned()
        };
        assert_eq!(["0/3", "1/3", "2/3"].map(text).concat(), text("0/1"));
        assert_eq!(text("0/1000"), "");
    }
    assert_eq!(
        desk.output("score out/model.safetensors rows.csv --shard 3/3 -o part.csv").status.code(),
        Some(2)
    );
}

#[test]
fn known_factors_come_from_a_second_file_by_id() {
    let desk = Desk::new();
    let rows = desk.table("rows.csv");
    let backwards: UInt64Array = (0..200).rev().collect();
    desk.save("features.parquet", &rows.project(&[0, 1, 2]).unwrap());
    desk.save("labels.parquet", &take_record_batch(&rows.project(&[3, 0]).unwrap(), &backwards).unwrap());
    desk.run("fit density rows.csv --known class --id name --steps 20 -o whole");
    desk.run(
        "fit density features.parquet --join labels.parquet --known class --id name --steps 20 -o joined",
    );
    desk.run("score whole rows.csv -o whole.csv");
    desk.run("score joined features.parquet --join labels.parquet -o joined.csv");
    assert_eq!(desk.text("joined.csv"), desk.text("whole.csv"));

    desk.write("few.csv", "name,class\n<b>1,b\n");
    assert!(
        desk.notes("score joined features.parquet --join few.csv -o joined.csv")
            .contains("199 of 200 rows have no match")
    );
    desk.write("twice.csv", "name,class\n<b>1,b\n<b>1,b\n");
    desk.refuses(
        "score joined features.parquet --join twice.csv -o out.csv",
        "twice.csv: row 2, column 'name'",
    );
    desk.write("other.csv", "name,class\nnobody,b\n");
    desk.refuses("score joined features.parquet --join other.csv -o out.csv", "none of its ids");
}

#[test]
fn a_join_goes_by_the_true_id_and_not_by_the_index_that_pandas_writes() {
    let desk = Desk::new();
    let lines =
        |line: fn(usize) -> String| (0..100).map(|i| format!("{i},{}\n", line(i))).collect::<String>();
    desk.write("x.csv", &format!(",objid,x\n{}", lines(|i| format!("{},{}", 7 * i % 100, (i as f64).sin()))));
    desk.write("y.csv", &format!(",objid,y\n{}", lines(|i| format!("{0},{0}", 99 - i))));
    assert!(
        desk.notes("fit eraser x.csv --join y.csv --known y --keep y --steps 10 -o model")
            .contains("by 'objid'")
    );
    desk.write("z.csv", &desk.text("y.csv").replacen(",objid", "n,source_id", 1));
    desk.notes("residual model x.csv --join z.csv -o other.csv");
    desk.notes("residual model x.csv --join y.csv -o out.csv");
    assert_eq!(&desk.table("out.csv")["y"], &desk.table("out.csv")["objid"]);
    assert_eq!(desk.text("other.csv"), desk.text("out.csv"));
}

#[test]
fn labels_in_text_files_are_taken_as_written() {
    let desk = Desk::new();
    let row = |i: usize| format!("2401.{:05},{},{}\n", 10 * i, ["None", "+ve"][i % 2], (i as f64).sin());
    desk.write("papers.csv", &format!("id,class,x\n{}", (0..100).map(row).collect::<String>()));
    desk.write("none.csv", &format!("id,class,x\n{}", row(0)));
    desk.run("fit density papers.csv --known class --steps 10 -o model");
    assert_eq!(desk.run("score model none.csv -o out.csv"), "");
    assert!(desk.text("out.csv").contains("\n2401.00000,"));
    desk.run("sample model -n 20 -o mock.csv");
    assert_eq!(desk.run("score model mock.csv -o out.csv"), "");
}

#[test]
fn lists_and_times_go_through_csv() {
    let desk = Desk::new();
    let lists = (0..100).map(|i| Some([f64::from(i).sin(), f64::from(i * i).cos()].map(Some)));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists));
    let times = Arc::new(TimestampMillisecondArray::from_iter_values(0..100).with_timezone("UTC"));
    desk.save("lists.parquet", &RecordBatch::try_from_iter([("z", lists), ("t", times)]).unwrap());
    desk.run("fit density lists.parquet --keep t --steps 10 -o model");
    desk.run("sample model --given lists.parquet -o mock.csv");
    desk.run("score model mock.csv -o out.csv");
    assert!(
        desk.text("out.csv").contains("\n1970-01-01T00:00:00Z,")
            && desk.table("out.csv")["score"].null_count() == 0
    );
}

#[test]
fn ruined_ids_give_way_to_row_numbers() {
    let desk = Desk::new();
    let rows: String = (0..100).map(|i| format!("1.23765E+18,{}\n", f64::from(i).sin())).collect();
    desk.write("sky.csv", &format!("objid,u\n{rows}"));
    assert!(desk.run("inspect sky.csv").contains("a ruined id"));
    assert!(desk.notes("discover sky.csv --steps 20 -o out").contains("ids in objid are ruined"));
    desk.run("score out/model.safetensors sky.csv --shard 1/2 -o half.parquet");
    assert_eq!(
        &desk.table("half.parquet")["row_number"],
        &desk.table("out/scores.parquet")["row_number"].slice(50, 50)
    );
}

#[test]
fn a_large_table_is_sampled_throughout_and_scored_whole() {
    let desk = Desk::new();
    // The mean drifts along the file, so a sample from its start would make the end look strange.
    let row = |i: u32| {
        format!(
            "{},{}\n",
            f64::from(i) / 100. + f64::from(i).sin(),
            if i == 4321 { 9. } else { f64::from(7 * i).cos() }
        )
    };
    desk.write("long.csv", &format!("x,y\n{}", (0..5000).map(row).collect::<String>()));
    assert!(
        desk.notes("discover long.csv --max-rows 500 --steps 50 -o out")
            .contains("uniform sample of 500 of the 5000 rows")
    );
    let summary: serde_json::Value = serde_json::from_str(&desk.text("out/summary.json")).unwrap();
    assert_eq!(
        (&summary["intake"]["sampled_from"], &summary["candidates"][0]["row"]),
        (&5000.into(), &4321.into())
    );
    let scores = desk.table("out/scores.parquet");
    // The table is symmetric, so its two ends are equally far from the rest.
    let p_values = scores["p_value"].as_primitive::<Float64Type>().values();
    let [first, last, all] = [0..1000, 4000..5000, 0..5000].map(|rows| unsee::stats::mean(&p_values[rows]));
    assert!((first - last).abs() < 0.1 && (all - 0.5).abs() < 0.05, "{first}, {last}, {all}");
    assert_eq!(desk.table("out/residuals.parquet").num_rows(), 5000);
}

#[test]
fn mistakes_are_named_and_leave_nothing_behind() {
    let desk = Desk::new();
    desk.run("fit density rows.csv --features x,<script> --steps 10 -o model");
    desk.write("slip.csv", "x,<script>\n1,2\n3,four\n");
    desk.refuses("discover rows.csv --known klass -o out", "rows.csv: there is no column 'klass'");
    desk.refuses("discover absent.csv -o out", "absent.csv: ");
    desk.refuses("discover rows.csv -o model", "model: ");
    desk.refuses(
        "score model slip.csv -o out.csv",
        "slip.csv: row 2, column '<script>': 'four' is not a number",
    );
    desk.refuses("score model rows.csv -o ./rows.csv", "this is also an input");
    desk.refuses("score model rows.csv -o out.xlsx", "end it in .parquet");
    desk.refuses("score rows.csv rows.csv -o out.csv", "rows.csv: this is not a model file");
    desk.refuses("residual model rows.csv -o out.csv", "model: this model has no eraser");
    desk.refuses("score model rows.csv -o out.csv --device cuda:99", "use the device cpu");
}

#[test]
fn a_described_flow_fits_a_folder_of_images() {
    let (desk, shape) = (Desk::new(), ImageShape { height: 8, width: 8, channels: 3 });
    desk.draw(40, shape);
    desk.write("flow.yaml", "layers:\n  - act_norm\n  - convolutional_funnel: {decoder: [lu]}\n");
    let printed = desk.run("fit density pictures --known label --flow flow.yaml --steps 5 -o m.safetensors");
    assert!(printed.contains("an upper bound"), "{printed}");
    assert!(desk.run("score m.safetensors pictures --samples 3 -o scores.csv").contains("lower bound"));
    assert!(desk.text("scores.csv").contains("b/39.png,"));
    desk.run("sample m.safetensors -n 3 -o new.parquet");
    assert_eq!(images::decode(&desk.table("new.parquet"), 0, None).unwrap().shape, shape);

    desk.refuses("fit density pictures --flow flow.yaml -o flow.yaml", "flow.yaml");
    desk.refuses("fit eraser rows.csv --known class --flow flow.yaml -o e.safetensors", "not an eraser");
    desk.write("flow.yaml", "layers:\n  - lu\n  - funel: {kept: 1}\n");
    desk.refuses(
        "fit density pictures --flow flow.yaml -o n.safetensors",
        "flow.yaml: this does not describe a flow",
    );
    desk.write("pictures/b/7.png", "not a picture");
    desk.refuses("score m.safetensors pictures -o again.csv", "b/7.png");
}

#[test]
fn images_go_through_an_autoencoder() {
    let (desk, shape) = (Desk::new(), ImageShape { height: 40, width: 36, channels: 3 });
    desk.draw(60, shape);
    assert!(desk.run("discover pictures --known label --steps 2 -o out").contains("a latent of 5×5×4"));
    desk.run("score out/model.safetensors pictures -o scores.csv");
    desk.run("edit out/model.safetensors pictures --set label=b -o edits.parquet");
    assert_eq!(names(&desk.table("edits.parquet")).join(" "), "file original edited difference label reason");
    desk.run("edit out/model.safetensors pictures --set label=b -o edits.zip");
    let album = std::fs::read(desk.0.path().join("edits.zip")).unwrap();
    assert!(String::from_utf8_lossy(&album).contains("000059_edited_generated.png"));

    // Stored latents give the same eraser as the images do.
    desk.run("encode out/model.safetensors pictures -o latents.parquet");
    for (data, name) in [("latents.parquet", "a"), ("pictures", "b")] {
        desk.run(&format!(
            "fit eraser {data} --known label --autoencoder out/model.safetensors --steps 2 -o {name}"
        ));
        desk.run(&format!("residual {name} {data} -o {name}.parquet"));
    }
    assert_eq!(desk.table("a.parquet"), desk.table("b.parquet"));
    for command in ["decode a latents.parquet", "sample out/model.safetensors -n 2"] {
        desk.run(&format!("{command} -o new.parquet"));
        let table = desk.table("new.parquet");
        assert_eq!(images::form(&table, table.schema().index_of("image").unwrap()).unwrap().0, shape);
    }
    desk.refuses("fit eraser pictures --known label --beta 1 -o c", "go with `fit autoencoder`");
}

#[test]
fn vectors_are_encoded_and_decoded_beside_their_other_columns() {
    let desk = Desk::new();
    desk.write("heat.csv", &desk.text("rows.csv").replace("class", "latent_heat"));
    desk.run("fit autoencoder heat.csv --id name --keep latent_heat --steps 5 -o vae");
    for latents in ["latents.parquet", "latents.csv"] {
        desk.run(&format!("encode vae heat.csv -o {latents}"));
        desk.run(&format!("decode vae {latents} -o back.parquet"));
        assert_eq!(names(&desk.table("back.parquet")).join(" "), "name latent_heat x <script> reason");
    }
    desk.refuses("fit eraser latents.csv --known latent_heat -o eraser", "encode to .parquet");
    desk.run("fit eraser heat.csv --known latent_heat --autoencoder vae --steps 5 -o eraser");
    desk.run("edit eraser heat.csv --set latent_heat=b -o edits.parquet");
    assert_eq!(names(&desk.table("edits.parquet")).join(" "), "name x <script> latent_heat reason");
}

/// It holds `pairs.csv`, in which `x` is the truth `z` and some noise.
fn desk_of_pairs() -> Desk {
    let (desk, wave) = (Desk::new(), |i: i32, rate: f64| (f64::from(i) * rate).sin());
    let rows = (0..600)
        .map(|i| format!("{},{},{},{}\n", i + 7, wave(i, 1.3), wave(i, 1.3) + 0.3 * wave(i, 2.9), 1 + i % 2));
    desk.write("pairs.csv", &format!("event,<z>,x,w\n{}", rows.collect::<String>()));
    desk
}

#[test]
fn an_unfolder_reports_its_closure_and_works_both_ways() {
    let desk = desk_of_pairs();
    let printed = desk.run("fit unfolder pairs.csv --target <z> --weight w --steps 200 -o u.safetensors");
    assert!(printed.contains("Closure on 120 held-out rows"), "{printed}");
    assert!(
        desk.text("u.report.html").contains("&lt;z&gt;") && desk.text("u.summary.json").contains("within_68")
    );

    desk.run("unfold u.safetensors pairs.csv -n 2 --weight w --histograms bins.csv --edges <z>=-0.5,0.5 -o all.parquet");
    let bins = desk.table("bins.csv");
    let [unfolded, truth] = ["unfolded", "truth"].map(|name| cast(&bins[name], &DataType::Float64).unwrap());
    let pairs = unfolded
        .as_primitive::<Float64Type>()
        .values()
        .iter()
        .zip(truth.as_primitive::<Float64Type>().values());
    assert!(
        bins.num_rows() == 3
            && pairs.into_iter().all(|(unfolded, truth)| (unfolded / truth - 1.).abs() < 0.1)
    );
    desk.run("unfold u.safetensors pairs.csv -n 2 --weight w --iterations 4 --shard 1/3 -o part.parquet");
    assert_eq!(desk.table("part.parquet"), desk.table("all.parquet").slice(200, 200));
    desk.run("fold u.safetensors pairs.csv -o folded.csv");
    assert_eq!(names(&desk.table("folded.csv")), ["event", "x", "reason"]);

    desk.refuses("fit unfolder pairs.csv -o v.safetensors", "--target");
    desk.refuses("fit density pairs.csv --target x -o v.safetensors", "fit unfolder");
    desk.refuses("fit unfolder pairs.csv --target <z> --unpaired pairs.csv -o v.safetensors", "--anchor");
    desk.refuses("unfold u.safetensors pairs.csv -n 0 -o none.csv", "1 to 10000 draws");
    desk.refuses("unfold u.safetensors pairs.csv --histograms h.csv --edges <z>=1,0 -o none.csv", "rising");
    desk.refuses("unfold u.safetensors pairs.csv --histograms none.csv -o none.csv", "a file of its own");
    desk.refuses("unfold u.safetensors rows.csv --histograms h.csv --weight w -o none.csv", "no column 'w'");
}

#[test]
fn a_score_is_calibrated_and_a_window_gets_a_template() {
    let desk = desk_of_pairs();
    desk.write("new.csv", "objid,x,<z>\n5,0.7,0.5\n6,0.7,0.9\n7,,0\n");
    let printed =
        desk.run("calibrate new.csv --score x --known <z> --reference pairs.csv --weight w -o p.csv");
    assert!(printed.contains("1 of 3 rows have no result"), "{printed}");
    let found = desk.table("p.csv");
    let p_values = found["p_value"].as_primitive::<Float64Type>();
    assert!(
        names(&found) == ["objid", "x", "p_value", "reason"]
            && p_values.value(0) < 0.4
            && p_values.value(1) > 0.6
    );
    assert!(desk.text("p.report.html").contains("&lt;z&gt;"));
    desk.refuses("calibrate pairs.csv --known <z> -o q.csv", "no column 'score'");

    desk.run(
        "fit eraser pairs.csv --features x --known <z> --leave-out <z>=-0.2:0.2 --steps 50 -o e.safetensors",
    );
    assert!(
        desk.run("edit e.safetensors pairs.csv --set <z>=window -o template.csv").contains("have no result")
    );
    assert!(desk.text("template.csv").contains("<z> is in the window"));
    desk.refuses("discover pairs.csv --known <z> --leave-out <z>=-0.2:0.2 -o out", "fit eraser");
}

#[test]
fn outliers_are_ranked_and_grouped_beyond_the_sample_of_the_fit() {
    let desk = Desk::new();
    let rows = (0..3000).map(|row| {
        let [x, y] = [1.3, 2.9].map(|frequency| (f64::from(row) * frequency).sin());
        format!("{},{y}\n", if row % 250 == 0 { x + 20. } else { x })
    });
    desk.write("large.csv", &format!("x,y\n{}", rows.collect::<String>()));
    let printed =
        String::from_utf8(desk.output("discover large.csv --max-rows 500 --steps 50 -o out").stdout).unwrap();
    assert!(printed.starts_with("12 rows stand out; 12 form one group, high in x.\n"), "{printed}");
    let scores = desk.table("out/scores.parquet");
    let is_outlier = scores["is_outlier"].as_boolean();
    assert!((0..3000).all(|row| is_outlier.value(row) == (row % 250 == 0)));
    assert!(desk.text("out/report.html").contains("row 0, row 250"));
}

#[test]
fn rows_outside_the_training_range_are_counted_on_standard_error() {
    let desk = Desk::new();
    desk.write("far.csv", "x,<script>,class\n0.5,0.1,b\n70,0.1,b\n");
    desk.run("discover rows.csv --known x --steps 10 -o out");
    let warning = desk.notes("edit out/model.safetensors rows.csv --set x=2.5 -o edited.csv");
    assert!(warning.starts_with("warning: x=2.5 is outside the training range"), "{warning}");
    for command in ["score", "residual", "edit --set x=0", "sample --given"] {
        let (name, options) = command.split_once(' ').unwrap_or((command, "--seed 0"));
        let warnings = desk.notes(&format!("{name} out/model.safetensors {options} far.csv -o {name}.csv"));
        assert!(
            warnings.starts_with("warning: 1 of 2 rows have no result, because 'x'"),
            "{name}: {warnings}"
        );
    }
}
