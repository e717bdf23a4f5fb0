"""The Charlson index, by the ICD-9 and ICD-10 codes of Quan et al. (2005) and the original weights."""

import polars as pl

# Each condition's weight, and patterns for the start of its ICD-9 and its ICD-10 codes.
_CONDITIONS = {
    "myocardial infarction": (1, "41[02]", "I2[12]|I252"),
    "heart failure": (1, "428|39891|402[019]1|404[019][13]|425[4-9]", "I43|I50|I099|I110|I13[02]|I255|I42[05-9]|P290"),
    "peripheral vascular disease": (
        1,
        "44[01]|0930|4373|443[1-9]|4471|557[19]|V434",
        "I7[01]|I73[189]|I771|I79[02]|K55[189]|Z95[89]",
    ),
    "cerebrovascular disease": (1, "43[0-8]|36234", "G4[56]|I6|H340"),
    "dementia": (1, "290|2941|3312", "F0[0-3]|G30|F051|G311"),
    "chronic pulmonary disease": (1, "49|50[0-5]|416[89]|5064|508[18]", "J4[0-7]|J6[0-7]|I27[89]|J684|J70[13]"),
    "rheumatic disease": (1, "725|4465|710[0-4]|714[0128]", "M0[56]|M3[2-4]|M315|M35[13]|M360"),
    "peptic ulcer": (1, "53[1-4]", "K2[5-8]"),
    "mild liver disease": (
        1,
        "57[01]|070[69]|070[23][23]|070[45]4|573[3489]|V427",
        "B18|K7[34]|K70[01239]|K71[3457]|K76[023489]|Z944",
    ),
    "diabetes": (1, "250[012389]", "E1[0-4][01689]"),
    "diabetes with complications": (2, "250[4-7]", "E1[0-4][23457]"),
    "paralysis": (2, "34[23]|3341|344[0-69]", "G8[12]|G041|G114|G80[12]|G83[0-49]"),
    "renal disease": (
        2,
        "582|58[56]|V56|5880|V420|V451|583[0-7]|403[019]1|404[019][23]",
        "N1[89]|I120|I131|N0[35][2-7]|N250|Z49[0-2]|Z940|Z992",
    ),
    "cancer": (
        2,
        "1[4-6]|17[0-24-9]|18|19[0-5]|20[0-8]|2386",
        "C[01]|C2[0-6]|C3[0-47-9]|C4[0135-9]|C5[0-8]|C6|C7[0-6]|C8[1-58]|C9[0-7]",
    ),
    "severe liver disease": (3, "456[0-2]|572[2-8]", "I85[09]|I864|I982|K704|K711|K72[19]|K76[5-7]"),
    "metastatic cancer": (6, "19[6-9]", "C7[7-9]|C80"),
    "aids": (6, "04[2-4]", "B2[0-24]"),
}
_OUTRANKED_BY = {
    "mild liver disease": "severe liver disease",
    "diabetes": "diabetes with complications",
    "cancer": "metastatic cancer",
}


def charlson_index(diagnoses: pl.DataFrame) -> pl.DataFrame:
    """From `patient` and a `label` such as "ICD9 4280" to each patient's index. OMOP's labels have no version."""
    label = pl.col("label").str.replace(".", "", literal=True).str.to_uppercase()
    has = {
        name: label.str.contains(f"^(?:ICD9? (?:{icd9})|ICD(?:10)? (?:{icd10}))").any()
        for name, (_, icd9, icd10) in _CONDITIONS.items()
    }
    points = (
        weight * (has[name] & ~has[_OUTRANKED_BY[name]] if name in _OUTRANKED_BY else has[name]).cast(pl.Int32)
        for name, (weight, *_) in _CONDITIONS.items()
    )
    return diagnoses.group_by("patient").agg(index=pl.sum_horizontal(points))
