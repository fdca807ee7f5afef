// Frequent names of people, which tell a column of names from one of other words. Those that are also everyday words,
// such as Mark, Rose and Green, are left out.
#include "infer/personal.hpp"

#include "infer/words.hpp"

namespace lu::infer {

bool is_given_name(std::string_view word) {
  static const WordList names(
      "aaron abigail ada adam adrian ahmed aisha alan albert alejandro alex alexander alexandra ali alice alicia "
      "amanda amelia amir amit amy ana andre andrea andreas andrew angela ann anna anne anthony antonio arthur ashley "
      "barbara ben benjamin beth betty beverly bob bonnie brandon brenda brian bruce bruno camille carl carla carlos "
      "carmen carol caroline carolyn catherine charles charlie cheryl chloe chris christian christina christine "
      "christopher claire clara claudia craig cynthia dan daniel daniela dave david deborah debra denise dennis diana "
      "diane diego dmitri donald donna doris dorothy douglas eduardo edward elena elizabeth ella ellen emily emma eric "
      "erik erin ethan eugene eva eve evelyn fatima felix fernando fiona frances francesca francesco francisco frank "
      "fred gabriel gary george gerald giovanni giulia giuseppe gloria grace greg gregory hannah hans harold harry "
      "hassan heather heidi helen helena henry hiroshi hugo ian igor ingrid irene isabel isabella isabelle ivan jack "
      "jacob jacqueline james jan jane janet janice jason javier jean jeff jeffrey jennifer jeremy jerry jesse jessica "
      "jim joan joao joe johan john jonas jonathan jorge jose joseph joshua joyce juan judith judy julia julian julie "
      "justin karen karl kate katherine kathleen kathryn kathy keith kelly ken kenji kenneth kevin kim kimberly klaus "
      "kyle larry lars laura lauren lawrence lena leo leon leonard liam linda lisa lois lori louis louise luca lucas "
      "lucia lucy luis luke manuel marc marco marcus margaret maria marie marilyn mario marta martha mary matteo "
      "matthew maya megan mei melissa mia michael michelle miguel mike mildred mohamed mohammed monica muhammad nadia "
      "nancy natalia natalie nathan nicholas nicolas nicole nina noah nora norma olga oliver olivia omar oscar pablo "
      "pamela patricia patrick paul paula pedro peggy peter philip phyllis pierre priya rachel rafael rahul raj ralph "
      "randy raymond rebecca ricardo richard robert roberto roger ronald roy russell ruth ryan sam samantha samuel "
      "sandra sara sarah scott sean sebastian sergei sharon shirley simon sofia sophia sophie stefan stephanie stephen "
      "steve steven susan sven tammy teresa terry theresa thomas tim timothy tina todd tom tony tyler valentina "
      "vanessa victor vincent walter wanda wayne wei wendy william willie yuki yusuf zachary zoe");
  return names.has(word);
}

bool is_surname(std::string_view word) {
  static const WordList names(
      "adams alvarez allen andersen anderson andersson bailey baker barnes becker bennett bernard bianchi brooks "
      "bryant butler campbell carter castillo castro chavez chen choi clark cohen coleman collins cooper costa cox "
      "cruz davies davis diaz doe dubois dupont edwards ellis evans fernandez ferrari ferreira fischer fisher flores "
      "foster garcia gibson gomez gonzales gonzalez graham griffin gupta gutierrez hamilton hansen harris harrison "
      "hayes henderson hernandez hoffmann howard huang hughes ivanov jackson jenkins jensen jimenez johansson johnson "
      "jones kaya khan kowalski kumar larsen lee lewis li liu lopez marshall martin martinez mcdonald mendoza meyer "
      "miller mitchell moore morales moreau morgan morris mueller muller murphy murray myers nakamura nelson nguyen "
      "nielsen novak nowak o'brien okafor oliveira olsen ortiz owens parker patel patterson pereira perez perry "
      "peterson petrov phillips powell ramirez ramos reyes reynolds richardson rivera roberts robinson rodriguez "
      "rogers romero ross rossi ruiz russo sanchez sanders santos sato schmidt schneider schulz sharma silva simmons "
      "singh smith stewart sullivan suzuki takahashi tanaka taylor thompson torres tran turner wagner walker wallace "
      "wang watson weber williams wilson wong wright wu yamamoto yang yilmaz zhang zhao");
  return names.has(word);
}

}  // namespace lu::infer
