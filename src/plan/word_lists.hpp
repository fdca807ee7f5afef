// The words of the masks that read like real values. Each ends in a comma, and is ASCII so that any encoding has it.
//
// A mask picks by position and its results are stored, so a released list must not change.
#pragma once

#include <string_view>

namespace lu::plan::word_lists {

inline constexpr std::string_view first_names =
    "Aaron,Abigail,Ada,Adam,Adrian,Agnes,Ahmed,Aidan,Aisha,Akira,Alan,Albert,Alberto,Alejandro,Alex,"
    "Alfred,Ali,Alice,Alicia,Alma,Amanda,Amara,Amber,Amelia,Amir,Amy,Ana,Anders,Andre,Andrea,Andrew,"
    "Angela,Anika,Anita,Anna,Anthony,Anton,April,Arjun,Arthur,Astrid,Audrey,Ava,Barbara,Beatrice,Ben,"
    "Bernard,Beth,Bianca,Boris,Brenda,Brian,Bridget,Bruce,Bruno,Caleb,Camila,Carl,Carla,Carlos,Carmen,"
    "Caroline,Catherine,Cecilia,Cedric,Charles,Charlotte,Chen,Chloe,Christine,Claire,Clara,Claudia,Colin,"
    "Connor,Craig,Cynthia,Daisy,Damian,Daniel,Daria,David,Dean,Deborah,Deepa,Denise,Dennis,Derek,Diana,"
    "Diego,Dmitri,Dominic,Donna,Dora,Dorothy,Douglas,Dylan,Edgar,Edith,Eduardo,Edward,Eileen,Elaine,"
    "Eleanor,Elena,Eli,Elisa,Ella,Ellen,Elliot,Emil,Emily,Emma,Enrique,Eric,Erika,Erin,Esther,Ethan,"
    "Eugene,Eva,Evan,Evelyn,Fabian,Farah,Fatima,Felix,Fernando,Fiona,Florence,Frances,Frank,Freya,"
    "Gabriel,Gareth,Gavin,Gemma,George,Gerald,Gina,Giulia,Gloria,Gordon,Grace,Graham,Gregory,Greta,"
    "Gustav,Hana,Hannah,Harold,Harriet,Harry,Hassan,Hazel,Heather,Hector,Heidi,Helen,Henry,Hiroshi,"
    "Holly,Howard,Hugo,Ian,Ibrahim,Ida,Igor,Imani,Ines,Ingrid,Irene,Iris,Isaac,Isabel,Ivan,Ivy,Jack,"
    "Jacob,Jamal,James,Jane,Janet,Jasmine,Jason,Javier,Jean,Jennifer,Jeremy,Jessica,Joan,Joel,Johan,"
    "John,Jonas,Jorge,Joseph,Joyce,Juan,Judith,Julia,Julian,June,Justin,Kai,Karen,Karim,Kate,Keith,"
    "Kenji,Kenneth,Kevin,Kim,Kiran,Kofi,Kyle,Lars,Laura,Lauren,Layla,Leah,Lena,Leo,Leon,Liam,Lily,"
    "Linda,Lisa,Logan,Lorenzo,Louis,Louise,Lucas,Lucia,Lucy,Luis,Luke,Lydia,Magnus,Malik,Manuel,Marco,"
    "Marcus,Margaret,Maria,Marina,Mario,Mark,Marta,Martin,Mateo,Matilda,Matthew,Max,Maya,Megan,Mei,"
    "Melissa,Mia,Michael,Miguel,Milan,Mina,Miriam,Molly,Monica,Nadia,Nancy,Naomi,Natalie,Nathan,Neil,"
    "Nicholas,Nicole,Nina,Noah,Nora,Norman,Olga,Oliver,Olivia,Omar,Oscar,Owen,Pablo,Pamela,Patricia,"
    "Patrick,Paul,Paula,Pedro,Penelope,Peter,Petra,Philip,Phoebe,Pierre,Priya,Quentin,Rachel,Rafael,"
    "Rahul,Ralph,Ravi,Raymond,Rebecca,Renata,Richard,Rita,Robert,Robin,Roger,Rosa,Rose,Ruby,Russell,"
    "Ruth,Ryan,Sabine,Sally,Samir,Samuel,Sandra,Sanjay,Sara,Scott,Sean,Sebastian,Selma,Sergio,Sharon,"
    "Silvia,Simon,Sofia,Sonia,Stanley,Stefan,Stella,Stephen,Susan,Sven,Tamara,Tara,Tariq,Teresa,Tessa,"
    "Theo,Thomas,Timothy,Tina,Tobias,Tomas,Trevor,Ursula,Valerie,Vanessa,Vera,Veronica,Victor,Victoria,"
    "Vincent,Viola,Vivian,Walter,Wanda,Wei,Wendy,William,Xavier,Yara,Yasmin,Yuki,Yusuf,Yvonne,Zachary,"
    "Zara,Zoe,";

inline constexpr std::string_view last_names =
    "Abbott,Acosta,Adams,Adeyemi,Aguilar,Ahmed,Alexander,Ali,Allen,Almeida,Alvarez,Andersen,Anderson,"
    "Armstrong,Arnold,Atkinson,Bailey,Baker,Baldwin,Banerjee,Barker,Barnes,Barrett,Bauer,Becker,Bell,"
    "Bennett,Berg,Bernard,Bianchi,Bishop,Black,Blake,Bowman,Boyd,Bradley,Brandt,Brennan,Brooks,Brown,"
    "Bryant,Burke,Burns,Butler,Byrne,Campbell,Cardoso,Carlson,Carpenter,Carroll,Carter,Castillo,Castro,"
    "Chambers,Chan,Chandler,Chapman,Chavez,Chen,Choi,Clark,Cohen,Cole,Coleman,Collins,Conti,Cook,"
    "Cooper,Costa,Cox,Crawford,Cruz,Cunningham,Curtis,Dahl,Dalton,Daniels,Das,Davidson,Davis,Dawson,"
    "Delgado,Diaz,Dixon,Douglas,Doyle,Dubois,Duncan,Dunn,Dupont,Edwards,Elliott,Ellis,Eriksson,Esposito,"
    "Evans,Farrell,Ferguson,Fernandez,Ferrari,Fischer,Fisher,Fleming,Fletcher,Flores,Ford,Foster,"
    "Fournier,Fox,Franklin,Fraser,Freeman,Fuller,Gallagher,Garcia,Gardner,Gibson,Gilbert,Gomez,Gonzalez,"
    "Goodwin,Gordon,Graham,Grant,Gray,Green,Griffin,Gupta,Gutierrez,Haddad,Hall,Hamilton,Hansen,Harper,"
    "Harris,Hart,Hartmann,Harvey,Hawkins,Hayes,Henderson,Hernandez,Herrera,Higgins,Hill,Hoffman,Holland,"
    "Holmes,Hopkins,Horvat,Howard,Huang,Hudson,Hughes,Hunt,Hunter,Ibrahim,Ito,Ivanov,Jackson,Jacobs,"
    "Jansen,Jenkins,Jensen,Jimenez,Johansson,Johnson,Jones,Jordan,Kaplan,Kato,Kaya,Keller,Kelly,Kennedy,"
    "Khan,Kim,King,Klein,Knight,Koch,Kovacs,Kowalski,Kramer,Kumar,Lambert,Lane,Lang,Larsen,Laurent,"
    "Lawson,Lee,Lehmann,Leroy,Lewis,Li,Lindberg,Liu,Lloyd,Long,Lopez,Lynch,Malik,Mann,Marino,Marsh,"
    "Marshall,Martin,Martinez,Mason,Matthews,Medina,Mehta,Mendoza,Mensah,Meyer,Miller,Mills,Mitchell,"
    "Molina,Moore,Morales,Moreau,Moreno,Morgan,Morris,Murphy,Murray,Myers,Nagy,Nair,Nakamura,Navarro,"
    "Nelson,Newman,Nguyen,Nichols,Nielsen,Nolan,Norris,Novak,Okafor,Oliveira,Olsen,Ortega,Ortiz,Osborne,"
    "Owens,Palmer,Park,Parker,Patel,Patterson,Payne,Pearson,Pereira,Perez,Perry,Peters,Petrov,Phillips,"
    "Pierce,Popescu,Porter,Powell,Price,Quinn,Rahman,Ramirez,Ramos,Rao,Reed,Reid,Reyes,Reynolds,Ricci,"
    "Richards,Richter,Riley,Rivera,Roberts,Robinson,Rodriguez,Rogers,Romano,Romero,Ross,Rossi,Ruiz,"
    "Russell,Ryan,Salazar,Sanchez,Sanders,Santos,Sato,Saunders,Schmidt,Schneider,Schultz,Scott,Shah,"
    "Sharma,Shaw,Silva,Simmons,Simpson,Singh,Smith,Snyder,Sokolov,Soto,Spencer,Stevens,Stewart,Stone,"
    "Sullivan,Sutton,Suzuki,Tanaka,Taylor,Thompson,Thornton,Torres,Tran,Tucker,Turner,Vargas,Vasquez,"
    "Vega,Visser,Vogel,Wagner,Walker,Wallace,Walsh,Wang,Ward,Warren,Watanabe,Watson,Weaver,Webb,Weber,"
    "Wells,West,Wheeler,White,Williams,Wilson,Wolf,Wong,Wood,Wright,Wu,Yamamoto,Yang,Yilmaz,Young,"
    "Zhang,Zimmerman,";

inline constexpr std::string_view cities =
    "Aarhus,Aberdeen,Accra,Adelaide,Akron,Albany,Albuquerque,Alexandria,Alicante,Amman,Amsterdam,"
    "Anchorage,Ankara,Ann Arbor,Antwerp,Arlington,Asheville,Athens,Atlanta,Auckland,Augsburg,Austin,"
    "Baltimore,Bangkok,Barcelona,Bari,Basel,Bath,Baton Rouge,Belfast,Belgrade,Bergen,Berkeley,Berlin,"
    "Bern,Bilbao,Birmingham,Bogota,Boise,Bologna,Bonn,Bordeaux,Boston,Boulder,Bradford,Braga,Bratislava,"
    "Bremen,Brighton,Brisbane,Bristol,Brno,Bruges,Brussels,Bucharest,Budapest,Buenos Aires,Buffalo,"
    "Burlington,Busan,Cairo,Calgary,Cambridge,Canberra,Canterbury,Cape Town,Cardiff,Carlisle,Casablanca,"
    "Charleston,Charlotte,Chennai,Chester,Chicago,Christchurch,Cincinnati,Cleveland,Coimbra,Cologne,"
    "Columbus,Copenhagen,Cordoba,Cork,Coventry,Curitiba,Dakar,Dallas,Darwin,Dayton,Delft,Denver,Derby,"
    "Des Moines,Detroit,Dijon,Dortmund,Dover,Dresden,Dublin,Duluth,Dundee,Dunedin,Durban,Durham,"
    "Edinburgh,Edmonton,Eindhoven,El Paso,Essen,Eugene,Exeter,Fargo,Flagstaff,Florence,Fort Worth,"
    "Frankfurt,Freiburg,Fresno,Fukuoka,Galway,Gdansk,Geelong,Geneva,Genoa,Ghent,Glasgow,Gothenburg,"
    "Granada,Graz,Green Bay,Grenoble,Groningen,Guadalajara,Haarlem,Halifax,Hamburg,Hamilton,Hanoi,Hanover,"
    "Hartford,Heidelberg,Helsinki,Hobart,Honolulu,Houston,Hull,Indianapolis,Innsbruck,Inverness,Ipswich,"
    "Istanbul,Izmir,Jacksonville,Jaipur,Jakarta,Kampala,Kansas City,Kaunas,Kiel,Kigali,Kingston,Knoxville,"
    "Kobe,Krakow,Kyoto,Lagos,Lancaster,Lausanne,Leeds,Leicester,Leiden,Leipzig,Lexington,Lille,Lima,"
    "Limerick,Lincoln,Linz,Lisbon,Little Rock,Liverpool,Ljubljana,London,Long Beach,Louisville,Lucerne,"
    "Lund,Lyon,Madison,Madrid,Mainz,Malaga,Malmo,Manchester,Manila,Marseille,Medellin,Melbourne,Memphis,"
    "Mendoza,Miami,Milan,Milwaukee,Minneapolis,Mombasa,Monterrey,Montevideo,Montreal,Mumbai,Munich,Nagoya,"
    "Nairobi,Nantes,Naples,Nashville,New Haven,New Orleans,Newcastle,Newport,Nice,Norfolk,Norwich,"
    "Nottingham,Nuremberg,Oakland,Odense,Omaha,Orlando,Osaka,Oslo,Ottawa,Oxford,Padua,Palermo,Paris,"
    "Parma,Pasadena,Perth,Philadelphia,Phoenix,Pisa,Pittsburgh,Plymouth,Portland,Porto,Potsdam,Poznan,"
    "Prague,Preston,Providence,Puebla,Pune,Quebec,Quito,Rabat,Raleigh,Reading,Recife,Regina,Rennes,Reno,"
    "Reykjavik,Richmond,Riga,Rochester,Rome,Rosario,Rotterdam,Rouen,Sacramento,Salem,Salzburg,San Antonio,"
    "San Diego,San Jose,Santa Fe,Santiago,Sapporo,Saskatoon,Savannah,Seattle,Sendai,Seoul,Seville,"
    "Sheffield,Sofia,Southampton,Split,Spokane,Springfield,Stavanger,Stockholm,Strasbourg,Stuttgart,"
    "Swansea,Sydney,Syracuse,Tacoma,Taipei,Tallinn,Tampa,Tampere,Tartu,Toledo,Topeka,Toronto,Toulouse,"
    "Trenton,Trieste,Trondheim,Tucson,Tulsa,Tunis,Turin,Turku,Ulm,Uppsala,Utrecht,Valencia,Vancouver,"
    "Venice,Verona,Victoria,Vienna,Vilnius,Warsaw,Waterford,Wellington,Wichita,Wilmington,Winchester,"
    "Windsor,Winnipeg,Worcester,Yokohama,York,Zagreb,Zaragoza,Zurich,";

inline constexpr std::string_view brands =
    "Acorn,Alder,Alpine,Amberline,Anchor,Anvil,Arbor,Archway,Ashford,Aspen,Aster,Aurora,Badger,Banyan,"
    "Basalt,Bayside,Beacon,Beechwood,Bellwether,Birchwood,Blackthorn,Blue Heron,Bluebell,Boulder,Bramble,"
    "Briar,Bridgeway,Brightwater,Brookside,Buckthorn,Cairn,Canopy,Canyon,Capstone,Cardinal,Cascade,Cedar,"
    "Chestnut,Cinder,Citadel,Clearview,Clifftop,Clover,Coastal,Cobalt,Comet,Compass,Copperleaf,Coral,"
    "Cornerstone,Cottonwood,Crescent,Crestview,Crossroads,Cypress,Daybreak,Deepwell,Dogwood,Dovetail,"
    "Driftwood,Dune,Eastgate,Eclipse,Elmwood,Ember,Evergreen,Fairwind,Falcon,Fernhill,Fieldstone,Firefly,"
    "Firth,Flint,Foothill,Foxglove,Frontier,Gable,Garnet,Gateway,Glacier,Glenwood,Goldfinch,Granite,"
    "Greenfield,Greystone,Grove,Halcyon,Harbor,Harvest,Hawthorn,Hazelwood,Headland,Hearth,Hemlock,Hickory,"
    "Highland,Hillcrest,Hollybrook,Horizon,Indigo,Inlet,Ironwood,Ivory,Jade,Jasper,Juniper,Keel,Kestrel,"
    "Keystone,Kingfisher,Lakeshore,Landmark,Lantern,Larkspur,Laurel,Lighthouse,Limestone,Linden,Lodestar,"
    "Longview,Lynx,Magnolia,Mainsail,Maple,Marble,Marigold,Meadow,Meridian,Mesa,Milestone,Millbrook,"
    "Moorland,Mosaic,Mulberry,Newleaf,Nightingale,Nimbus,Northfield,Nova,Oakridge,Obsidian,Onyx,Opal,"
    "Orchard,Osprey,Otter,Outpost,Overlook,Paragon,Parkside,Pathway,Pebble,Pelican,Pinecrest,Pinnacle,"
    "Pioneer,Plover,Polar,Poplar,Prairie,Prism,Quarry,Quartz,Quayside,Quill,Rainier,Raven,Red Kite,"
    "Redwood,Ridgeline,Riverbend,Rockpool,Rosewood,Rowan,Saffron,Sagebrush,Sandpiper,Sapphire,Seabright,"
    "Sequoia,Shoreline,Sierra,Silverline,Skylark,Slate,Solstice,Southpoint,Sparrow,Spindle,Springhill,"
    "Spruce,Starling,Sterling,Stillwater,Stonebridge,Summit,Sundial,Sunrise,Sycamore,Tamarack,Tern,"
    "Thistle,Three Rivers,Tidewater,Timber,Topaz,Trailhead,Trellis,Trident,Tundra,Twin Oaks,Upland,Vale,"
    "Vantage,Verdant,Vista,Walnut,Watermill,Waypoint,Westbrook,Wharf,Whitecap,Wildflower,Willow,Windmill,"
    "Woodland,Wren,Yarrow,Yew,Zenith,Zephyr,";

inline constexpr std::string_view trades =
    "Analytics,Associates,Bakery,Brands,Builders,Capital,Consulting,Design,Dynamics,Electric,Energy,"
    "Engineering,Farms,Finance,Foods,Freight,Furniture,Group,Health,Holdings,Imports,Industries,"
    "Instruments,Insurance,Labs,Logistics,Marine,Media,Metals,Motors,Networks,Outfitters,Packaging,"
    "Partners,Press,Properties,Robotics,Services,Software,Solutions,Studios,Supply,Systems,Technologies,"
    "Textiles,Trading,Travel,Ventures,Works,";

inline constexpr std::string_view lorem =
    "ad,adipiscing,aliqua,aliquam,aliquip,amet,anim,ante,arcu,at,auctor,augue,aute,bibendum,blandit,"
    "cillum,commodo,congue,consectetur,consequat,culpa,cupidatat,cursus,deserunt,diam,dictum,do,dolor,"
    "dolore,donec,duis,ea,egestas,eget,eiusmod,elit,enim,erat,eros,esse,est,et,eu,ex,excepteur,"
    "exercitation,facilisis,fames,felis,fermentum,fugiat,fusce,gravida,iaculis,id,in,incididunt,integer,"
    "ipsum,irure,justo,labore,laboris,laborum,lacus,lectus,leo,libero,ligula,lorem,luctus,magna,massa,"
    "mattis,mauris,metus,minim,mollit,morbi,nam,nec,neque,nibh,nisi,nisl,non,nostrud,nulla,nunc,"
    "occaecat,odio,officia,orci,ornare,pariatur,pede,porta,posuere,pretium,proident,purus,quam,qui,"
    "quis,risus,rutrum,sapien,sed,sem,semper,sint,sit,sodales,sunt,tellus,tempor,tortor,turpis,"
    "ullamco,urna,ut,varius,vel,velit,veniam,vitae,vivamus,voluptate,";

}  // namespace lu::plan::word_lists
