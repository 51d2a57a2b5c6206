"""Model-labelled answers in free words, on which the clustering's thresholds were chosen.

Each entry is a question and its answers. " | " separates answers that differ, and " = " joins
answers that say the same thing.
"""

from collections.abc import Iterator
from itertools import combinations

YES_NO = {
    "Is the lamp on?": "Yes. = The lamp is switched on. = The lamp is lit. | No."
    " = The lamp is off.",
    "Is the window closed?": "Yes | No = The window is open and the door is closed.",
    "Is there a cat in the photo?": "Yes. = A kitten sleeps on the chair. = There is a cat. | No."
    " = There isn't a cat in the photo. = I doubt that there is a cat. | I cannot tell.",
    "Is the road dry?": "Yes. | No. = The road is wet. = The road is anything but dry.",
    "Are the children asleep?": "Yes = They are sleeping. | No = The children are wide awake.",
    "Is it snowing?": "Yes. = Snow is coming down. | No. = It stopped snowing a while ago.",
    "Does the man have a beard?": "Yes, he does. = He is bearded. | No = He is clean-shaven.",
    "Is the bus moving?": "Yes. = The bus is driving along. | No. = The bus is parked.",
    "Can you park here?": "Yes. = Parking is allowed here. | No. = Parking is prohibited.",
    "Is the room tidy?": "Yes | No = The room is hardly tidy. = The room is a mess.",
    "Is the woman smiling?": "Yes. = She has a big smile. | No."
    " = The man is smiling, but she isn't.",
    "Is the cat on the bed?": "Yes = The cat lies on the bed. | No = The cat is under the bed.",
    "Are there any people?": "Yes = A crowd fills the square. | No. = The street is deserted.",
    "Is the milk fresh?": "Yes | No = The milk was fresh once, but has gone sour.",
    "Is this a kitchen?": "Yes, it is. = This is a kitchen. | No. = This is a bathroom.",
    "Did the player score?": "Yes. = He scored a goal. | No. = The player failed to score."
    " = The player almost scored.",
    "Is the dog wearing a collar?": "Yes | No | The dog is brown. | It is hard to say.",
    "Is there a fork in the image?": "Yes = There is a fork next to the plate. | No"
    " = I see no fork."
    " | The image is too blurry to tell.",
    "Is the bridge safe?": "Yes. | No. = The bridge is dangerous. | It may or may not be safe.",
    "Is the plate empty?": "Yes = Nothing is on the plate. | No = The plate is piled with pasta.",
    "Is the tall man wearing glasses?": "Yes = He has glasses on. | No = He wears no glasses.",
    "Is the battery charged?": "Yes. = The battery is fully charged. | No. = The battery is dead.",
    "Is the train late?": "Yes = The train is delayed. | No = The train is on time.",
    "Was the photo taken at night?": "Yes = It was taken after dark. | No = It was taken at noon.",
}
FREE_TEXT = {
    "What is the woman doing?": "She is cooking. = Cooking. = The woman is preparing a meal."
    " | She is eating. | She is washing dishes.",
    "What is the boy doing?": "He is throwing a ball. = The boy tosses a ball. | He is catching a"
    " ball. | He is kicking a ball.",
    "What is in the corner?": "A sofa. = A couch. = There is a sofa in the corner. | A bed."
    " | A desk.",
    "What animal is this?": "Cat. = The animal is a cat. = It's a cat | The animal is a rabbit."
    " | A dog.",
    "Which animal is shown?": "A leopard. | A cheetah. | A jaguar. | A tiger. | A lion.",
    "What is parked outside?": "A car. = An automobile. | A truck. | A van. | A motorcycle."
    " = A motorbike.",
    "What colour is the mug?": "Red. = The mug is red. | The mug is blue. = Blue | It is not red."
    " | Pink. | Orange",
    "What color is the car?": "gray = It is grey. | White. | The image shows a white building."
    " The car is red. = Red.",
    "What colour are the car and the bus?": "The car is red and the bus is blue. = A blue bus and a"
    " red car. | The car is blue and the bus is red.",
    "Which side is the cup on?": "Left = The cup is on the left side. | Right. = On the right.",
    "Where is the dog?": "In the box. = Inside the box. | On the box. | Behind the box."
    " | In front of the box.",
    "Where is the bag?": "Below the seat. = It is under the seat. | Above the seat.",
    "Where was this taken?": "At the beach. = On a beach. = By the seaside. | In a desert."
    " | At a lake.",
    "Which city is this?": "Paris. = This is Paris, France. | Rome. | Vienna | Venice",
    "Which country is it?": "Austria | Australia | Slovakia | Slovenia | The USA"
    " = The United States",
    "Who wrote it?": "E. B. White | E. L. James | John Smith = It was written by John Smith."
    " | John Smyth | Jane Smith",
    "who is riding?": "jane = Jane. | isabella | Lena. | katie | John. | man. = A man | sheilra",
    "What brand is the phone?": "Samsung = It is a Samsung phone. | Sony | Nokia | Motorola",
    "What does the label say?": 'Push = The label says "PUSH". | Pull | Danger | Zorvex | Zorvax',
    "What is the plate number?": "AB 1234 | AB 1243 | AD 1234 | KX7-22B | KX7-22D",
    "How does she feel?": "She is sad. = She looks unhappy. | She is angry. | She seems scared."
    " = Frightened.",
    "What is the chair made of?": "Wood. = It is wooden. | Plastic. | Steel. | Leather.",
    "What season is it?": "Autumn. = Fall. = It looks like autumn. | Spring. | Winter. | Summer.",
    "What day is shown?": "Tuesday = It is a Tuesday. | Thursday | Monday",
    "Who is chasing whom?": "A dog is chasing a cat. = The cat is being chased by the dog."
    " | A cat is chasing a dog.",
    "Who is taller?": "The man. = The man is taller than the woman. | The woman is taller than the"
    " man. = The woman.",
    "What happens in the clip?": "A woman stands up and then drinks. | A woman drinks and then"
    " stands up.",
    "What happens next?": "The man enters the shop. = He goes into the store. | The man leaves the"
    " shop.",
    "What is going on?": "A man gives a woman a book. | A woman gives a man a book.",
    "Where does the train go?": "From Paris to Rome. | From Rome to Paris.",
    "What is stacked?": "A book is on a box. | A box is on a book.",
    "What does the chart show?": "Prices rose. = Prices went up. | Prices fell. = Prices dropped."
    " | Prices stayed the same.",
    "Why is the man running?": "To catch the bus. = He wants to catch a bus. | He is exercising."
    " | A dog is after him.",
    "Is the door open or closed?": "Open. = The door is open. | The door is closed. = Shut.",
    "What is the weather?": "Sunny. = The sun is shining. | Rainy. = It is raining. | Foggy."
    " = Misty.",
    "What is on the table?": "Two apples. = There are 2 apples on the table. | Three apples."
    " | Two oranges.",
    "What is he holding?": "A phone. = A mobile phone. = He is holding a cellphone. | A remote."
    " | A tennis racket. | A baseball bat.",
    "What is she wearing?": "A red dress. = She wears a red dress. | A red coat. | A green dress.",
    "What food is this?": "Pizza. = A pizza is shown. | A pie. | A pancake. | A burger."
    " = A hamburger.",
    "What instrument is he playing?": "A violin. = The fiddle. | A viola. | A cello. | A guitar.",
    "What shape is the sign?": "A circle. = It is round. | An octagon. | A hexagon. | A square.",
    "What is his job?": "A doctor. = He is a physician. | A nurse. | A dentist. | I don't know.",
    "Can you see what he is holding?": "Yes, a phone. = A phone. | Yes, a knife.",
    "Describe this image.": "A man is riding a horse along a sandy beach."
    " = A man rides a horse on a"
    " sandy beach. | A bowl of soup stands on a wooden table. | A woman is riding a horse along a"
    " sandy beach.",
    "Describe the scene.": "A red car is parked next to a blue bus."
    " | A blue car is parked next to a"
    " red bus. | Two dogs are playing in a park. | Three dogs are playing in a park.",
    "Caption this.": "The dog bit the man. = The man was bitten by the dog. | The man bit the dog.",
    "¿De qué color es el coche?": "El coche es rojo. | El coche es azul. | El coche es verde.",
    "Was ist auf dem Bild?": "Auf dem Bild ist ein Hund. | Auf dem Bild ist eine Katze.",
    "Que fait l'homme ?": "L'homme est en train de manger. | L'homme est en train de dormir.",
}
NUMBERS_AND_OPTIONS = {
    "How many people are there?": "Three = There are 3 people. = I can see three of them. | Two."
    " = One dog walks beside two people. | None. = There are no people. | More than three.",
    "How many dogs are there?": "Zero. = There are no dogs, only two cats. | Two.",
    "How many birds are there?": "3 = Two are on the wire and one is on the roof, so there are 3."
    " = There are three birds. One of them is flying. | 2 | 1 = A single bird.",
    "How many apples remain?": "6 = He had 9 apples. After eating three, 6 remain. | 9 | 3",
    "How many chairs are empty?": "2 = Of the 5 chairs, 2 are empty. | 5 | It is not 2.",
    "In what year did profit peak?": "2019 = Profit peaked in 2019. = It peaked in 2019, at $4M."
    " | It peaked in 2017, at $4M. = 2017",
    "What time is it?": "3:15 = The clock shows 3:15. | 3:50 | 4:15",
    "What number is on the shirt?": "7 = The number on the shirt is 7. = Seven | The number is 17.",
    "How old is the baby?": "6 months = The baby is six months old. | 6 years | 8 months",
    "How tall is he?": "5 feet 2 inches | 5 feet 11 inches | 5 feet",
    "What is the area?": "12 = The sides are 3 and 4. Therefore, the area is 12. = 3*4=12 | 3",
    "What is the price?": "$4.50 = It costs 4.5 dollars. | €4.50 | $45",
    "How much flour is needed?": "2 cups = You need two cups of flour. | 2 spoons | 2 handfuls",
    "Which animal is it?\nA. cat\nB. dog\nC. horse": "B = It is a dog. = A puppy. = It is not a cat"
    " but a dog. = Not (A); it is (B). | A = A cat. | C = I would choose C. = A is wrong. C is"
    " correct.",
    "Why is he wet?\n(a) He went swimming.\n(b) It is raining.": "(b) = Because it is raining."
    " = Rain is falling. | a = He has been for a swim.",
    "What is the length of side B?\nA. 4\nB. 5\nC. 6": "C = Side B is 6. = 6 | B = The length of"
    " side B is 5. | The length of side B is 9.",
    "Where is point A? Options: A. inside the circle B. outside the circle": "A = Inside the circle"
    " | B = Point A is outside the circle.",
}
# Distant paraphrases and near neighbours, where a small NLI model is weakest.
HARD = {
    "What is on the grass?": "A lamb. = A baby sheep. | A calf. = A young cow. | A foal."
    " = A little horse.",
    "Why is the girl crying?": "Because she dropped her ice cream."
    " = Her ice cream fell on the ground. | Because she hurt her knee."
    " = She injured her leg in a fall.",
    "Why is the street wet?": "It rained earlier. = Because of recent rain. | A pipe burst."
    " = There is a leak in a water pipe.",
    "Why are they waiting?": "The train has not come yet."
    " = They are waiting for the train to arrive. | The shop is still closed."
    " = The store has not opened yet.",
    "What is the man doing?": "He is fixing a car. = Repairing a vehicle. | He is washing a car."
    " = Cleaning his car. | He is driving.",
    "What is the child doing?": "Taking a nap. = The kid is asleep. | Reading a book."
    " = She is looking at a picture book. | Drawing.",
    "What are the people doing?": "They are chatting. = Having a conversation."
    " | They are arguing. | They are dancing.",
    "What is the dog doing?": "Catching a frisbee. = It leaps to grab a flying disc."
    " | Digging a hole. | Lying down. = It is resting on the ground.",
    "What is in the bowl?": "Soup. = Some kind of broth. | Cereal. | Noodles. = Ramen noodles."
    " | Rice.",
    "What building is this?": "A church. = A chapel. | A mosque. | A castle."
    " = A medieval fortress. | A school.",
    "What is on the water?": "A boat. = A small vessel. | A duck. | A surfboard.",
    "What is the weather like?": "Snowy. = Snow is falling. | Windy. = There is a strong breeze."
    " | Clear skies. = There is not a cloud in the sky.",
    "How does the man feel?": "Tired. = He appears exhausted. | Surprised."
    " = He looks astonished. | Bored. | Calm. = He seems relaxed.",
    "Where is the lamp?": "Next to the bed. = Beside the bed. = At the bedside."
    " | On the ceiling. = It hangs from the ceiling. | By the window.",
    "Where are they?": "In a forest. = Among trees in the woods. | In a supermarket."
    " = At a grocery store. | At a railway station. = On a train platform. | At an airport.",
    "What time of day is it?": "Night. = It is dark outside, so nighttime. | Noon. = Midday."
    " | Dawn. = Early morning. | Dusk.",
    "What is the trend?": "It is growing. = There is an upward trend. | It declines."
    " = The values are falling. | It is flat. = No change.",
    "What does the sign mean?": "No smoking. = Smoking is not allowed. | Slow down."
    " = Drivers must reduce their speed. | No parking.",
    "What is the tool for?": "Cutting paper. = It is used to cut paper. | Opening bottles."
    " = It removes bottle caps. | Opening cans.",
    "What happens in the video?": "A cat jumps off a table. = A cat leaps down from the table."
    " | A cat jumps onto a table. | A ball rolls off a table.",
    "What happens at the end?": "The glass breaks. = The glass shatters into pieces."
    " | The glass is filled. = Someone pours water into the glass. | The glass is emptied.",
    "Who is in the photo?": "An old man. = An elderly gentleman. | A small girl."
    " = A young female child. | A small boy. | An old woman.",
    "What is she carrying?": "A suitcase. = Luggage. | An umbrella. | A baby. = An infant."
    " | A backpack. = A rucksack.",
    "What is the condition of the house?": "It is falling apart. = Run-down."
    " | It looks brand new. = Newly built.",
    "What fruit is this?": "A lemon. | A lime. | An orange. | A peach. | An apricot. | A plum.",
    "What is the bird?": "A crow. | A pigeon. | A seagull. = A gull. | A goose. | A swan.",
    "What furniture is shown?": "A stool. | A bench. | A wardrobe. = A closet for clothes."
    " | A bookshelf. = A bookcase. | A table.",
    "What sport is it?": "Skiing. | Snowboarding. | Skating. | Surfing. | Table tennis."
    " = Ping pong. | Badminton.",
    "What is the road like?": "Busy. = There is heavy traffic. | Empty."
    " = There are no cars on it. | Narrow. | Wide.",
    "What is the woman wearing on her head?": "A helmet. | A scarf. = A headscarf. | A crown."
    " | Headphones. = A headset.",
}


def pairs(groups: dict[str, str]) -> Iterator[tuple[str, str, str, bool]]:
    """Yields every pair of answers to one question, and whether they say the same thing."""
    for question, line in groups.items():
        answers = [(a, k) for k, group in enumerate(line.split(" | ")) for a in group.split(" = ")]
        for (first, i), (second, j) in combinations(answers, 2):
            yield question, first, second, i == j
