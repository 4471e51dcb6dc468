"""What the weights alone still do: spans by kind, second sentences, capitals and the other directions.

    python -m benchmarks.skills --data DIR google-t5/t5-small runs/demo

Decoding is raw and greedy. The probes are model-written lists, and share no code with the rehearsal or with
the report's checks. DIR holds rocs-dev/ and ntrex/.
"""

import argparse
from pathlib import Path

from sacrebleu import corpus_bleu

from robust_mt import load_translator, read_corpus
from robust_mt.decoding.texts import load_decoder

# Each kind's sentences, and the spans that go into each of them.
PROBES = {
    "links": (
        "The manual is at @@ if you need it.|i cant open @@ on my phone|See @@ for the opening hours.|"
        "Why does @@ show an error?|we moved everything to @@ last month",
        "https://help.example.org/faq#returns example.net/shop www.example.com/de/track?no=88213 "
        "http://example.io/r/x7Kq2 docs.example.org/v2/setup.html https://example.com/u/anna_k",
    ),
    "e-mail addresses": (
        "Please send the invoice to @@ by Friday.|my new address is @@|I wrote to @@ and got no answer.|"
        "can u add @@ to the list|Is @@ still the right contact?",
        "support.team@example.org j.meier88@example.com billing+eu@example.net noreply@mail.example.org "
        "k_osei@example.co.uk info@example.de",
    ),
    "order numbers": (
        "I have not received order @@ yet.|pls cancel @@ i dont want it|Ticket @@ was closed too early.|"
        "where is my parcel @@|The refund for @@ is still missing.",
        "1Z663AA3510240337 #A48213-77 AB-4471-X 7731908 INC0049215 302-8841967-5520",
    ),
    "placeholders": (
        "The file @@ was deleted.|Welcome back, @@!|You have @@ new messages.|"
        "Could not connect to @@, please try again.|@@ has joined the group.",
        "%s %d %1$s %(name)s $USER %2$d {name} {{count}}",
    ),
    "tags": (
        "Click @@ to keep your changes.|This is @@ for your account.|@@ your password first.|"
        "Read the notes and @@ the form.|Press @@ twice.",
        "<b>Save</b> <i>important</i> [b]Check[/b] <strong>send</strong> [i]Enter[/i] &quot;Start&quot;",
    ),
    "@names": (
        "What a great day @@|@@ can you look at this?|Thanks to @@ for the photos.|"
        "i think @@ is right about that|Ask @@ about the tickets.",
        "@bookworm42 @TheRealMo @jen_writes @k8lyn @helpdesk @xXdriftXx",
    ),
    "hashtags": (
        "Finally at the beach @@|@@ is trending again.|We are proud to support @@ this year.|"
        "another delay on the morning train @@|Post your pictures with @@ today.",
        "#MondayMood #fail #tbt #ClimateWeek2026 #nofilter #DIY",
    ),
    "emoji": (
        "worst service ever @@|Thank you so much @@|I passed the exam @@ finally.|see you tomorrow @@|"
        "That was close @@",
        ":) :D ;) :( xD 😡",
    ),
    "inline code": (
        "Run @@ and try again.|why does @@ fail on my laptop|Set @@ before you start.|"
        "The option @@ is no longer supported.|I used @@ to fix it.",
        "`make` `git_dir` --no-cache /etc/hosts `npm` max_retries",
    ),
    "numbers": (
        "We sold @@ tickets last week.|i paid @@ euros for this|Room @@ is on the left.|"
        "It weighs @@ grams.|only @@ people came lol",
        "47 318 2096 865 73 1540",
    ),
}


def read(path: Path) -> list[str]:
    return list(read_corpus(path).pairs["source"])


def measure(model: str, data: Path, engine: str, precision: str | None, news: int | None) -> dict[str, str]:
    def translator(language: str):
        loaded = load_translator(model, "en", language)
        decoder = load_decoder(loaded, raw=True, engine=engine, precision=precision)
        return lambda texts: [translation.text for translation in decoder.translate(texts)]

    def bleu(outputs: list[str], references: list[str], lowercase: bool = False) -> str:
        return f"{corpus_bleu(outputs, [references], lowercase=lowercase).score:.2f}"

    german, found = translator("de"), {}
    for kind, (forms, spans) in PROBES.items():
        probes = [(form.replace("@@", span), span) for form in forms.split("|") for span in spans.split()]
        outputs = german([text for text, _ in probes])
        # The word between two tags is translated.
        parts = [[s[: s.index(s[-1]) + 1], s[s.rindex(s[0]) :]] if kind == "tags" else [s] for _, s in probes]
        kept = (all(part in output for part in own) for own, output in zip(parts, outputs, strict=True))
        found[f"{kind} kept, of {len(probes)}"] = str(sum(kept))
    typed, clean, references = (read(data / "rocs-dev" / name) for name in ("raw.en", "norm.en", "ref.de"))
    firsts = [line for line in clean if len(line) < 80 and line.endswith(".")][:100]
    outputs = german([f"{line} Look at {1013 + 97 * n} please." for n, line in enumerate(firsts)])
    found["second sentences kept, of 100"] = str(sum(str(1013 + 97 * n) in o for n, o in enumerate(outputs)))
    found["Reddit as typed, BLEU"] = bleu(german(typed), references)
    found["Reddit normalised, BLEU"] = bleu(german(clean), references)
    capitals = german([line.upper() for line in clean[:300]])
    found["300 of those in capitals, caseless BLEU"] = bleu(capitals, references[:300], lowercase=True)
    sources = read(data / "ntrex" / "test.en")[:news]
    for language in ("de", "fr", "ro") if sources else ():
        outputs = (german if language == "de" else translator(language))(sources)
        found[f"NTREX {language}, BLEU"] = bleu(outputs, read(data / "ntrex" / f"test.{language}")[:news])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--engine", default="ctranslate2", choices=["transformers", "ctranslate2"])
    parser.add_argument("--precision")
    parser.add_argument("--news", type=int, help="use only the first N sentences of NTREX")
    args = parser.parse_args()
    columns = [measure(model, args.data, args.engine, args.precision, args.news) for model in args.models]
    print(f"{'':42}", *(f"{Path(model).name:>14}" for model in args.models))
    for name in columns[0]:
        print(f"{name:42}", *(f"{column[name]:>14}" for column in columns))


if __name__ == "__main__":
    main()
