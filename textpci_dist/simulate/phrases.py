"""The sentences that simulated notes are made of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """How one kind of note opens and closes, and how it speaks of a condition."""

    openings: tuple[str, ...]
    affirming: tuple[str, ...]
    other: tuple[str, ...]
    closings: tuple[str, ...]


STYLES = {
    "ECG": Style(
        openings=("Twelve-lead tracing of [**2118-6-2**].", "Resting ECG.", "Baseline artifact."),
        affirming=(
            "Atrial fibrillation with a rapid\nventricular response.",
            "The rhythm is atrial fibrillation.",
            "Irregularly irregular rhythm, consistent with atrial fibrillation.",
            "Afib with a controlled rate.",
        ),
        other=(
            "Normal sinus rhythm.",
            "Sinus bradycardia.",
            "Sinus rhythm, no atrial fibrillation.",
            "Sinus tachycardia without evidence of\natrial fibrillation.",
            "Left atrial abnormality.",
        ),
        closings=("Non-specific ST changes.", "Low limb lead voltage.", "Axis is leftward.", ""),
    ),
    "Nursing": Style(
        openings=("NEURO: alert, follows commands.\nCV:", "Slept well overnight.\nCV:", "Family at bedside.\nCV:"),
        affirming=(
            "pt has atrial fibrillation, rate 90-110.",
            "remains in atrial fibrillation on the monitor.",
            "in afib, metoprolol given.",
            "known atrial fibrillation, on warfarin at home.",
        ),
        other=(
            "sinus rhythm, no ectopy.",
            "blood pressure stable.",
            "no atrial fibrillation seen on the monitor.",
            "does not have afib.",
            "pulses regular.",
        ),
        closings=("\nRESP: lungs clear.", "\nGI: tolerating diet.", "\nPLAN: Dr. [**Last Name 12**] to review.", ""),
    ),
    "Physician": Style(
        openings=("Admitted with left-sided weakness.", "Presents with slurred speech.", "Seen for facial droop."),
        affirming=(
            "The patient has a history of atrial fibrillation.",
            "Diagnosed with paroxysmal atrial fibrillation in ___.",
            "Has chronic atrial fibrillation.",
            "Past history includes afib and gout.",
        ),
        other=(
            "No history of atrial fibrillation.",
            "The patient denies palpitations.",
            "Mother had atrial fibrillation.",
            "Past history includes asthma.",
            "Heart sounds are normal.",
        ),
        closings=("Head CT is pending.", "Will admit to the stroke unit.", "Lives with a partner.", ""),
    ),
}


def _mentions(*spellings: str) -> Style:
    affirming = ("{}.", "Has {}.", "No fever, but has {}.", "{}: yes.")
    other = ("No {}.", "Denies pain or {}.", "{}: no.", "Mother had {}.", "Return if there is {}.", "", "")

    def filled(forms: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(form.format(word).capitalize() for form in forms for word in spellings)

    return Style(("",), filled(affirming), filled(other), ("",))


# The confounders that discovery should find, under the terms that it should give them.
PLANTED = {"dementia": _mentions("dementia"), "anemia": _mentions("anemia", "anaemia"), "frailty": _mentions("frailty")}
ASIDES = (
    *("Retired teacher.", "Wears reading glasses.", "Seasonal allergies in spring.", "Remote appendectomy."),
    *("Occasional heartburn after meals.", "Knee arthritis, takes paracetamol.", "Enjoys gardening.", "Mild eczema."),
    *("Vaccinations are current.", "Cataract surgery in 2015.", "Drinks coffee.", "Lives in an apartment."),
    *("Childhood asthma.", "Intermittent migraine.", "Left shoulder bursitis.", "Walks a dog."),
)
