"""The sentences that simulated notes are made of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """How one kind of note opens and closes, and how it speaks of atrial fibrillation."""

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
