"""For the API reference: each parameter gets its own type and default from the signature.

Where several share a numpydoc entry, griffe would give them all those of the first.
"""

import griffe


class SharedEntries(griffe.Extension):
    def on_function(self, *, func, **_):
        _follow_signature(func)

    def on_class(self, *, cls, **_):
        _follow_signature(cls)


def _follow_signature(owner):
    for section in owner.docstring.parsed if owner.docstring else ():
        if section.kind is griffe.DocstringSectionKind.parameters:
            annotations = [parameter.annotation for parameter in owner.parameters]
            for entry in section.value:
                declared = owner.parameters[entry.name]
                entry.default = declared.default
                if any(entry.annotation is each for each in annotations):
                    entry.annotation = declared.annotation
