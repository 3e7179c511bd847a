import random


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one_of(self, *options):
        return self.choice(options)

    def some_of(self, options, most=2):
        """At least one, and none twice."""
        options = list(options)
        return self.sample(options, self.randint(1, min(most, len(options))))

    def several(self, make):
        """Mostly one. Rules combine, and too many at once leave no node to disagree about."""
        return [make() for _ in range(self.one_of(1, 1, 2))]

    def labels(self, vocabulary, probability):
        return {key: self.choice(values) for key, values in vocabulary.items() if self.chance(probability)}

    def optional(self, probability, **fields):
        """Each field is kept with that probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}
